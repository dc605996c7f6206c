#!/bin/sh
# Writes the messages and the client to gen/. It needs protoc, protoc-gen-go and protoc-gen-go-grpc.
set -eu
cd "$(dirname "$0")"
mkdir -p gen
protoc --proto_path=../../protos \
    --go_out=gen --go_opt=paths=source_relative \
    --go-grpc_out=gen --go-grpc_opt=paths=source_relative \
    ../../protos/cotally/v1/*.proto
