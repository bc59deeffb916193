// Times River's own key function. Each line of stdin is a count and args; each answer is nanoseconds and the key.
//
// The module's path lies below River's, which lets it call the internal package, without the client around it.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/riverqueue/river/internal/dbunique"
	"github.com/riverqueue/river/rivertype"
)

type emailArgs struct{}

func (emailArgs) Kind() string { return "email" }

func main() {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<20)
	options := &dbunique.UniqueOpts{ByArgs: true}
	for lines.Scan() {
		number, args, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		count, err := strconv.Atoi(string(number))
		if err != nil {
			log.Fatal(err)
		}
		params := &rivertype.JobInsertParams{Args: emailArgs{}, EncodedArgs: args, Kind: "email", Queue: "default"}
		var key []byte
		start := time.Now()
		for range count {
			if key, err = dbunique.UniqueKey(nil, options, params); err != nil {
				log.Fatal(err)
			}
		}
		fmt.Printf("%d %x\n", time.Since(start).Nanoseconds(), key)
	}
}
