// Lets Lockstride drive River's notifier. A key is a topic, and all routing is the notifier's.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/internal/notifier"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivershared/baseservice"
)

const schema = "public"

type node struct {
	driver   *riverpgxv5.Driver
	notifier *notifier.Notifier
}

type call struct {
	Call, Registration, Handler int
	Node, Do                    string
	Route                       struct{ Key string }
}

type adapter struct {
	harness       *harness
	nodes         map[string]node
	registrations sync.Map
}

func main() {
	a := &adapter{harness: &harness{output: json.NewEncoder(os.Stdout)}, nodes: map[string]node{}}
	if err := a.harness.serve(os.Stdin, a.handle); err != nil {
		log.Fatal(err)
	}
}

func (a *adapter) handle(method string, params json.RawMessage) (any, error) {
	switch method {
	case "hello":
		return object{"protocol": 1, "lacks": object{
			"envelope":          "each key is a PostgreSQL channel, with no types and no envelope",
			"subscriptions":     "it has no atoms, journals or mailboxes",
			"throwing-handlers": "a handler returns no error, and a panic ends the process",
		}}, nil
	case "open":
		var open struct{ Nodes map[string]string }
		if err := json.Unmarshal(params, &open); err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(open.Nodes)) {
			if err := a.open(name, open.Nodes[name]); err != nil {
				return nil, err
			}
		}
		return nil, nil
	case "call":
		var c call
		if err := json.Unmarshal(params, &c); err != nil {
			return nil, err
		}
		return a.perform(c), nil
	}
	return nil, fmt.Errorf("unknown method %q", method)
}

func (a *adapter) open(name, url string) error {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return err
	}
	if !net.ParseIP(config.ConnConfig.Host).IsLoopback() {
		return errors.New("the server is not at a loopback IP")
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return err
	}
	driver := riverpgxv5.New(pool)
	listener := driver.GetListener(&riverdriver.GetListenenerParams{Schema: schema})
	a.nodes[name] = node{driver, notifier.New(baseservice.NewArchetype(slog.Default()), listener)}
	return a.nodes[name].notifier.Start(context.Background())
}

func (a *adapter) perform(c call) object {
	returned := object{"node": c.Node, "is": "returned", "call": c.Call}
	if err := a.call(context.Background(), a.nodes[c.Node], c); err != nil {
		// Its text names ports, which need not be the same in the next run.
		log.Printf("call %d: %v", c.Call, err)
		returned["error"] = "see the adapter's log"
	}
	return returned
}

func (a *adapter) call(ctx context.Context, n node, c call) error {
	switch c.Do {
	case "listen":
		if strings.Contains(c.Route.Key, `"`) {
			return errors.New("the driver would put this topic into SQL unescaped")
		}
		registration, err := n.notifier.Listen(ctx, notifier.NotificationTopic(c.Route.Key), a.handler(c))
		a.registrations.Store(c.Registration, registration)
		return err
	case "unlisten":
		registration, _ := a.registrations.Load(c.Registration)
		registration.(*notifier.Subscription).Unlisten(ctx)
		return nil
	case "notify":
		params := &riverdriver.NotifyManyParams{Schema: schema, Topic: c.Route.Key, Payload: []string{strconv.Itoa(c.Call)}}
		return n.driver.GetExecutor().NotifyMany(ctx, params)
	}
	return fmt.Errorf("unknown call %q", c.Do)
}

func (a *adapter) handler(listen call) notifier.NotifyFunc {
	return func(topic notifier.NotificationTopic, payload string) {
		var reply struct{ Call *call }
		heard := object{"node": listen.Node, "is": "handled", "handler": listen.Handler, "key": topic, "message": json.Number(payload)}
		if a.harness.ask(heard, &reply); reply.Call != nil {
			a.harness.write(object{"method": "report", "params": a.perform(*reply.Call)})
		}
	}
}
