#!/bin/sh
# Calls a server that was started with `cotally serve --http 127.0.0.1:7426`. See README.md.
set -eu

# The token goes through stdin, which keeps it out of the list of processes.
call() {
    printf 'Authorization: Bearer %s' "$COTALLY_TOKEN" |
        curl --silent --show-error --fail-with-body --header @- --json "$2" \
            "${COTALLY_HTTP_URL:-http://127.0.0.1:7426}/cotally.v1.CotallyService/$1"
    echo
}

call Insert '{
  "dataset": "curl-example",
  "transactions": [
    {"items": ["bread", "butter"], "id": "order-1", "time": "2025-03-01T09:30:00Z"},
    {"items": ["bread", "butter"]},
    {"items": ["bread", "butter", "tea"]},
    {"items": ["tea", "jam"]}
  ]
}'

call QueryBatch '{"dataset": "curl-example", "itemsets": [{"items": ["bread", "butter"]}]}'

# A stream is one message a line. Trust it only if its last line is {"whole": true}.
call MineMIS '{"dataset": "curl-example", "thresholds": {"min_count": 3}, "kind": "KIND_CLOSED"}'

call Delete '{"dataset": "curl-example", "ids": ["order-1"]}'

call DropDataset '{"dataset": "curl-example"}'
