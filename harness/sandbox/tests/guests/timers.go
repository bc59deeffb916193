// Three clients each send a line a minute to an echo server, and then wait in vain for more.
// Meanwhile one goroutine ticks every 10 ms and another blocks its thread in a read.
package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var start = time.Now()

func seconds() float64 { return time.Since(start).Round(time.Second).Seconds() }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func talk(id int, address string) {
	conn := must(net.Dial("tcp", address))
	lines := bufio.NewReader(conn)
	for round := 0; round < 3; round++ {
		time.Sleep(time.Minute)
		fmt.Fprintln(conn, id, rand.Int())
		line := must(lines.ReadString('\n'))
		fmt.Print("echo at ", seconds(), ": ", line)
	}
	conn.SetReadDeadline(time.Now().Add(30 * time.Second))
	if _, err := lines.ReadByte(); os.IsTimeout(err) {
		fmt.Println("timeout at", seconds())
	}
}

func main() {
	var ticks atomic.Int64
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			ticks.Add(1)
		}
	}()
	go func() {
		time.Sleep(5500 * time.Millisecond)
		silent := make([]int, 2)
		syscall.Pipe(silent)
		syscall.Read(silent[0], make([]byte, 1))
	}()

	server := must(net.Listen("tcp", "127.0.0.1:0"))
	var clients sync.WaitGroup
	for id := 0; id < 3; id++ {
		clients.Add(1)
		go func(id int) {
			defer clients.Done()
			talk(id, server.Addr().String())
		}(id)
		conn := must(server.Accept())
		go io.Copy(conn, conn)
	}
	clients.Wait()
	if missed := 21000 - ticks.Load(); missed > 5 {
		panic(fmt.Sprint("the blocked read cost ", missed, " ticks"))
	}
}
