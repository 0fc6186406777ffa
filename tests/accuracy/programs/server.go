// An HTTP server on port 8080, with TLS on 8443. Its argument says what it does on SIGTERM.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// The probes fail while this file exists. A restart cures the server.
var sick = os.Getenv("LEDGER") + ".sick"

func health(reply http.ResponseWriter, _ *http.Request) {
	if _, err := os.Stat(sick); err == nil && os.Getenv("FIXED") == "" {
		reply.WriteHeader(http.StatusServiceUnavailable)
	}
}

func wait(reply http.ResponseWriter, request *http.Request) {
	millis, _ := strconv.Atoi(request.PathValue("millis"))
	time.Sleep(time.Duration(millis) * time.Millisecond)
	fmt.Fprint(reply, "ok")
}

func check(err error) {
	if err != nil && !errors.Is(err, http.ErrServerClosed) {
		log.Fatal(err)
	}
}

func main() {
	stopping, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	_ = os.Remove(sick)
	http.HandleFunc("/health", health)
	http.HandleFunc("/{millis}", wait)
	plain := &http.Server{Addr: ":8080"}
	// This makes Go send its session ticket after the handshake, as OpenSSL always does.
	secure := &http.Server{Addr: ":8443", TLSConfig: &tls.Config{ClientAuth: tls.RequestClientCert}}
	go func() { check(secure.ListenAndServeTLS("/compiled/tls.crt", "/compiled/tls.key")) }()
	go func() { check(plain.ListenAndServe()) }()

	<-stopping.Done()
	switch os.Args[1] {
	case "exit":
	case "drain":
		check(plain.Shutdown(context.Background()))
		check(secure.Shutdown(context.Background()))
	case "sleep":
		time.Sleep(8 * time.Second)
	}
}
