package main

import (
	"encoding/json"
	"io"
	"log"
	"sync"
	"sync/atomic"
)

type object = map[string]any

// harness is the connection to Lockstride: JSON-RPC 2.0, one object on each line.
type harness struct {
	writing sync.Mutex
	output  *json.Encoder
	lastID  atomic.Int64
	waiting sync.Map
}

// serve reads until the input ends. Each request has a goroutine of its own, since calls overlap.
func (h *harness) serve(input io.Reader, handle func(method string, params json.RawMessage) (any, error)) error {
	for decoder := json.NewDecoder(input); decoder.More(); {
		var message struct {
			ID             int64
			Method         string
			Params, Result json.RawMessage
		}
		if err := decoder.Decode(&message); err != nil {
			return err
		}
		if message.Method != "" {
			go func() {
				if result, err := handle(message.Method, message.Params); err != nil {
					h.write(object{"id": message.ID, "error": object{"code": -32000, "message": err.Error()}})
				} else {
					h.write(object{"id": message.ID, "result": result})
				}
			}()
		} else if answer, found := h.waiting.LoadAndDelete(message.ID); found {
			answer.(chan json.RawMessage) <- message.Result
		}
	}
	return nil
}

// ask blocks until the harness answers.
func (h *harness) ask(report object, reply any) {
	id, answer := h.lastID.Add(1), make(chan json.RawMessage, 1)
	h.waiting.Store(id, answer)
	h.write(object{"id": id, "method": "ask", "params": report})
	if err := json.Unmarshal(<-answer, reply); err != nil {
		log.Fatal(err)
	}
}

func (h *harness) write(message object) {
	message["jsonrpc"] = "2.0"
	h.writing.Lock()
	defer h.writing.Unlock()
	if err := h.output.Encode(message); err != nil {
		log.Fatal(err)
	}
}
