// See README.md.
package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func note(event string) {
	log, err := os.OpenFile(os.Getenv("WORKLOAD_LOG"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	check(err)
	fmt.Fprintln(log, event, 0)
	check(log.Close())
}

func answer(reply http.ResponseWriter, request *http.Request) {
	millis, _ := strconv.Atoi(request.URL.Path[1:])
	time.Sleep(time.Duration(millis) * time.Millisecond)
	fmt.Fprint(reply, "ok")
}

func stop(server *http.Server, fixed bool) {
	if os.Args[1] == "drain" && !fixed {
		check(server.Shutdown(context.Background()))
		return
	}
	check(server.Close())
	switch os.Args[1] {
	case "peer":
		peer, err := net.Dial("tcp", os.Getenv("PEER"))
		check(err)
		if fixed {
			check(peer.SetDeadline(time.Now().Add(100 * time.Millisecond)))
		}
		fmt.Fprint(peer, "flush")
		_, _ = peer.Read(make([]byte, 1))
	case "child":
		child := exec.Command("sleep", "100")
		check(child.Start())
		if fixed {
			check(child.Process.Signal(syscall.SIGTERM))
		}
		_ = child.Wait()
	case "cpu":
		for start := time.Now(); !fixed && time.Since(start) < 3*time.Second; {
		}
	case "timer":
		if !fixed {
			time.Sleep(3 * time.Second)
		}
	}
}

func main() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	listener, err := net.Listen("tcp", ":8080")
	check(err)
	server := &http.Server{Handler: http.HandlerFunc(answer)}
	go func() { _ = server.Serve(listener) }()
	note("ready")
	<-signals
	note("term")
	stop(server, os.Getenv("FIXED") != "")
	note("exit")
}
