package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"sync"
)

// harness is the connection to Lockstride: JSON-RPC 2.0, one object on each line.
type harness struct {
	mutex   sync.Mutex
	output  *json.Encoder
	lastID  int64
	waiting map[int64]chan json.RawMessage
}

type incoming struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
}

type object = map[string]any

func newHarness(output io.Writer) *harness {
	return &harness{output: json.NewEncoder(output), waiting: map[int64]chan json.RawMessage{}}
}

// serve reads until the input ends. Commands run in order on another goroutine, since a shutdown may wait for a reply.
func (h *harness) serve(input io.Reader, handle func(method string, params json.RawMessage) (any, error)) error {
	commands := make(chan incoming, 64)
	go func() {
		for command := range commands {
			if result, err := handle(command.Method, command.Params); err != nil {
				h.write(object{"id": command.ID, "error": object{"code": -32000, "message": err.Error()}})
			} else {
				h.write(object{"id": command.ID, "result": result})
			}
		}
	}()
	decoder := json.NewDecoder(input)
	for {
		var message incoming
		if err := decoder.Decode(&message); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if message.Method != "" {
			commands <- message
		} else if err := h.complete(message); err != nil {
			return err
		}
	}
}

func (h *harness) complete(response incoming) error {
	var id int64
	if err := json.Unmarshal(response.ID, &id); err != nil {
		return err
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	result, found := h.waiting[id]
	if !found {
		return errors.New("an answer to no request")
	}
	delete(h.waiting, id)
	result <- response.Result
	return nil
}

// request blocks until the harness answers.
func (h *harness) request(method string, params, result any) {
	answer := make(chan json.RawMessage, 1)
	h.mutex.Lock()
	h.lastID++
	id := h.lastID
	h.waiting[id] = answer
	h.mutex.Unlock()
	h.write(object{"id": id, "method": method, "params": params})
	if err := json.Unmarshal(<-answer, result); err != nil {
		log.Fatal(err)
	}
}

func (h *harness) write(message object) {
	message["jsonrpc"] = "2.0"
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err := h.output.Encode(message); err != nil {
		log.Fatal(err)
	}
}
