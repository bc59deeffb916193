// Lets Lockstride drive rocketmq-client-go. It only calls the library: the harness decides how each listener call ends.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"runtime/debug"
	"syscall"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

type adapter struct {
	harness  *harness
	consumer rocketmq.PushConsumer
}

// client holds what consumers and producers both need.
type client struct {
	NameServer string `json:"name_server"`
	Group      string
	Instance   string
	Topic      string
}

func main() {
	a := adapter{harness: newHarness(os.Stdout)}
	os.Stdout = os.Stderr
	// A blocking read would stall every goroutine until the runtime's monitor noticed.
	if err := syscall.SetNonblock(syscall.Stdin, true); err != nil {
		log.Fatal(err)
	}
	if err := a.harness.serve(os.NewFile(uintptr(syscall.Stdin), "stdin"), a.handle); err != nil {
		log.Fatal(err)
	}
}

func (a *adapter) handle(method string, params json.RawMessage) (any, error) {
	switch method {
	case "hello":
		return hello(), nil
	case "produce":
		return produce(params)
	case "start":
		if a.consumer != nil {
			return nil, errors.New("one process runs one consumer")
		}
		return nil, a.start(params)
	case "stop":
		if a.consumer == nil {
			return nil, errors.New("no consumer was started")
		}
		return nil, a.consumer.Shutdown()
	}
	return nil, fmt.Errorf("unknown method %s", method)
}

// resolver names our name server. With its default the library would ask a public host for one.
func (c client) resolver() (primitive.NsResolver, error) {
	if address, err := netip.ParseAddrPort(c.NameServer); err != nil || !address.Addr().IsLoopback() {
		return nil, fmt.Errorf("the name server %s is not a loopback IP:PORT", c.NameServer)
	}
	return primitive.NewPassthroughResolver([]string{c.NameServer}), nil
}

func hello() object {
	const onlyOptions = "the Go client takes its options through option functions only"
	lacks := map[string]string{
		"setter":            onlyOptions,
		"config":            onlyOptions,
		"null":              "a Go listener always returns a result",
		"delivery-attempt":  "messages have no delivery attempt apart from ReconsumeTimes",
		"orderly-budget":    "both kinds of listener share MaxReconsumeTimes",
		"sharding-key":      "the consumer does not order messages by sharding key",
		"telemetry":         "the client has no telemetry of settle operations",
		"interrupt":         "Shutdown does not cancel the context of a running call",
		"await-termination": "Shutdown has no option to wait for running calls",
	}
	for _, timer := range []string{"client-lease", "forced-unlock", "rebalance", "route-poll", "heartbeat", "commit"} {
		lacks[timer+"-timer"] = "the Go client has no setting for its " + timer + " time"
	}
	version := libraryVersion()
	if !survivesPanics() {
		lacks["panic"] = "a panic in an orderly listener ends the process"
		if version == "v2.1.0" || version == "v2.1.1" {
			lacks["concurrent-panic"] = "a panic in a concurrent listener ends the process"
		}
	}
	return object{"protocol": 1, "version": version, "lacks": lacks}
}

// survivesPanics tells whether the wrapper of the library's goroutines stops a panic by default.
func survivesPanics() (survives bool) {
	defer func() { survives = recover() == nil }()
	primitive.WithRecover(func() { panic("the adapter is trying the library's panic handler") })
	return
}

func libraryVersion() string {
	if build, found := debug.ReadBuildInfo(); found {
		for _, module := range build.Deps {
			if module.Path == "github.com/apache/rocketmq-client-go/v2" {
				return module.Version
			}
		}
	}
	return "unknown"
}

func produce(params json.RawMessage) (any, error) {
	var order struct {
		client
		Count int
	}
	if err := json.Unmarshal(params, &order); err != nil {
		return nil, err
	}
	resolver, err := order.resolver()
	if err != nil {
		return nil, err
	}
	sender, err := rocketmq.NewProducer(
		producer.WithNsResolver(resolver), producer.WithGroupName(order.Group), producer.WithInstanceName(order.Instance))
	if err != nil {
		return nil, err
	}
	if err := sender.Start(); err != nil {
		return nil, err
	}
	defer sender.Shutdown()
	ids := []string{}
	for n := 0; n < order.Count; n++ {
		sent, err := sender.SendSync(context.Background(), primitive.NewMessage(order.Topic, fmt.Appendf(nil, "m%d", n)))
		if err != nil {
			return nil, err
		}
		ids = append(ids, sent.MsgID)
	}
	return object{"ids": ids}, nil
}
