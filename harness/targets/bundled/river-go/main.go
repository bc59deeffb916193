// Lets Lockstride drive River's Go client, through its public API only.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	methodNotFound = -32601
	invalidParams  = -32602
	internal       = -32000
	notFound       = -32001
	rejected       = -32002
	databaseError  = -32003
	unsupported    = -32004
)

type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (f *failure) Error() string { return f.Message }

type method func(params json.RawMessage) (any, error)

func main() {
	output := json.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr
	// A blocking read would stall every goroutine until the runtime's monitor noticed.
	if err := syscall.SetNonblock(syscall.Stdin, true); err != nil {
		log.Fatal(err)
	}
	input := bufio.NewReader(os.NewFile(uintptr(syscall.Stdin), "stdin"))
	methods, err := allMethods()
	if err != nil {
		log.Fatal(err)
	}
	for {
		line, err := input.ReadBytes('\n')
		if err == io.EOF {
			return
		}
		var request struct {
			ID     json.RawMessage
			Method string
			Params json.RawMessage
		}
		if err = errors.Join(err, json.Unmarshal(line, &request)); err != nil {
			log.Fatal(err)
		}
		answer := map[string]any{"jsonrpc": "2.0", "id": request.ID}
		if result, err := call(methods[request.Method], request.Params); err != nil {
			answer["error"] = classify(err)
		} else {
			answer["result"] = result
		}
		if err := output.Encode(answer); err != nil {
			log.Fatal(err)
		}
	}
}

func allMethods() (map[string]method, error) {
	keys, err := newKeyMaker()
	if err != nil {
		return nil, err
	}
	db, err := newDatabase()
	if err != nil {
		return nil, err
	}
	return map[string]method{
		"handshake":      taking(handshake),
		"unique_key":     taking(keys.uniqueKey),
		"insert":         taking(db.insert),
		"insert_many":    taking(db.insertMany),
		"tx_begin":       taking(db.begin),
		"tx_insert":      taking(db.txInsert),
		"tx_insert_many": taking(db.txInsertMany),
		"tx_commit":      taking(db.commit),
		"tx_rollback":    taking(db.rollback),
		"retry":          taking(db.retry),
		"start":          taking(db.start),
		"stop":           taking(db.stop),
	}, nil
}

func taking[P any](work func(P) (any, error)) method {
	return func(text json.RawMessage) (any, error) {
		var params P
		if err := json.Unmarshal(text, &params); err != nil {
			return nil, &failure{invalidParams, err.Error()}
		}
		return work(params)
	}
}

func call(work method, params json.RawMessage) (result any, err error) {
	if work == nil {
		return nil, &failure{methodNotFound, "unknown method"}
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = &failure{internal, fmt.Sprint("panic: ", cause)}
		}
	}()
	return work(params)
}

func classify(err error) *failure {
	if own, ok := errors.AsType[*failure](err); ok {
		return own
	}
	if _, ok := errors.AsType[*pgconn.PgError](err); ok {
		return &failure{databaseError, err.Error()}
	}
	return &failure{rejected, err.Error()}
}

func handshake(struct{}) (any, error) {
	version := "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/riverqueue/river" {
				version = module.Version
			}
		}
	}
	return map[string]any{
		"protocol_revision":      1,
		"implementation":         "go",
		"implementation_version": version,
		"extensions":             []string{"any_job", "checks_options", "pipelining", "retry", "scheduler"},
	}, nil
}
