// Calls a running cotally server with types generated from its schema. See ../README.md.
package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"os"
	"sort"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/local"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	pb "cotally/gen/cotally/v1"
)

func main() {
	address := os.Getenv("COTALLY_ADDRESS")
	if address == "" {
		address = "127.0.0.1:7425"
	}
	// These credentials allow loopback only. For any other server, use credentials.NewTLS(nil).
	connection := must(grpc.Dial(address, grpc.WithTransportCredentials(local.NewCredentials())))
	defer connection.Close()
	cotally := pb.NewCotallyServiceClient(connection)
	ctx := metadata.AppendToOutgoingContext(
		context.Background(), "authorization", "Bearer "+os.Getenv("COTALLY_TOKEN"))
	dataset := "go-example-" + randomID()

	// The request id makes a retry safe: a repeat gets the first reply and writes nothing.
	insert := &pb.InsertRequest{Dataset: dataset, RequestId: randomID()}
	order := func(times int, items ...string) {
		for i := 0; i < times; i++ {
			insert.Transactions = append(insert.Transactions, &pb.Transaction{Items: items})
		}
	}
	order(40, "bread", "butter")
	order(20, "tea", "milk")
	order(20, "tea", "jam")
	order(20, "milk", "jam")
	fmt.Println("inserted", must(cotally.Insert(ctx, insert)).Inserted)

	// Verdicts come in the order asked, and don't repeat the items.
	asked := []*pb.Itemset{{Items: []string{"bread", "butter"}}, {Items: []string{"tea", "milk"}}}
	reply := must(cotally.QueryBatch(ctx, &pb.QueryBatchRequest{Dataset: dataset, Itemsets: asked}))
	for i, verdict := range reply.Verdicts {
		fmt.Printf("%s: count %d, real %t\n", spell(asked[i].Items), verdict.Count, verdict.Real)
	}

	// A result with no bound is a stream of messages. It is whole only if it ends with io.EOF.
	stream := must(cotally.MineMIS(ctx, &pb.MineMISRequest{
		Dataset:     dataset,
		Thresholds:  &pb.Thresholds{MinSupport: proto.Float64(0.35)},
		Constraints: &pb.Constraints{MinSize: 2},
	}))
	for message, err := stream.Recv(); err != io.EOF; message, err = stream.Recv() {
		for _, itemset := range must(message, err).Itemsets {
			fmt.Printf("frequent: %s (%d)\n", spell(itemset.Items), itemset.Count)
		}
	}

	must(cotally.DropDataset(ctx, &pb.DropDatasetRequest{Dataset: dataset}))
	var trailer metadata.MD
	describe := &pb.DescribeDatasetRequest{Dataset: dataset}
	if _, err := cotally.DescribeDataset(ctx, describe, grpc.Trailer(&trailer)); err != nil {
		fmt.Println("after the drop:", trailer.Get("cotally-reason"))
	}
}

func spell(items []string) string {
	sort.Strings(items)
	return strings.Join(items, " + ")
}

func randomID() string {
	id := make([]byte, 16)
	must(rand.Read(id))
	return hex.EncodeToString(id)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
