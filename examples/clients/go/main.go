// Calls a compiled library through its generated header, which cgo reads.
package main

// #cgo LDFLAGS: -ltally
// #include "tally.h"
import "C"

import (
	"errors"
	"fmt"
	"log"
)

// A Tally is one copy of the model's state. It serves one call at a time.
type Tally struct{ instance *C.thunderc_instance }

// call gives a function its context, and turns a failure into an error.
func call(function func(*C.thunderc_context) C.thunderc_status) error {
	context := C.tally_context()
	if function(&context) != C.THUNDERC_OK {
		return errors.New(C.GoString(&context.message[0]))
	}
	return nil
}

func New() (Tally, error) {
	var instance *C.thunderc_instance
	err := call(func(c *C.thunderc_context) C.thunderc_status { return C.tally_create(&instance, c) })
	return Tally{instance}, err
}

func (t Tally) Close() { C.tally_destroy(t.instance) }

func (t Tally) Add(rows [][4]float32) (float32, error) {
	var first *C.float
	if len(rows) > 0 {
		first = (*C.float)(&rows[0][0])
	}
	var sum C.float
	err := call(func(c *C.thunderc_context) C.thunderc_status {
		return C.tally_call_add(C.int64_t(len(rows)), first, &sum, t.instance, c)
	})
	return float32(sum), err
}

func (t Tally) Mean() (float32, error) {
	var mean C.float
	err := call(func(c *C.thunderc_context) C.thunderc_status { return C.tally_call_mean(&mean, t.instance, c) })
	return float32(mean), err
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	tally := must(New())
	defer tally.Close()
	fmt.Println("sum:", must(tally.Add([][4]float32{{1, 2, 3, 4}})))
	fmt.Println("sum:", must(tally.Add([][4]float32{{1, 1, 1, 1}, {2, 2, 2, 2}})))
	_, err := tally.Add(make([][4]float32, 100))
	fmt.Println("error:", err)
	fmt.Println("mean:", must(tally.Mean()))
}
