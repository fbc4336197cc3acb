package kafka_test

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A network stands between one client and the broker. It can be cut, and can hold
// back the answers to one kind of request.
type network struct {
	mu      sync.Mutex
	conns   []net.Conn
	down    bool
	holding kmsg.Key
	release chan struct{} // nil unless holding
	held    chan struct{}
}

func (n *network) option() kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, kind, address string) (net.Conn, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.down {
			return nil, &net.OpError{Op: "dial", Net: kind, Err: errors.New("the network is down")}
		}
		conn, err := new(net.Dialer).DialContext(ctx, kind, address)
		if err != nil {
			return nil, err
		}
		n.conns = append(n.conns, conn)
		return &link{Conn: conn, network: n, closed: make(chan struct{})}, nil
	})
}

func (n *network) setDown(down bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down = down; down {
		for _, conn := range n.conns {
			conn.Close()
		}
	}
}

// refuseNew leaves the connections that are open alone.
func (n *network) refuseNew(refuse bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down = refuse
}

// hold delays the answers to requests of a kind until release is called. held gets
// a value when such a request is sent.
func (n *network) hold(kind kmsg.Key) (held <-chan struct{}, release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	released := make(chan struct{})
	n.holding, n.release, n.held = kind, released, make(chan struct{}, 1)
	return n.held, sync.OnceFunc(func() { close(released) })
}

type link struct {
	net.Conn
	network *network
	closed  chan struct{}
	once    sync.Once
	release chan struct{} // under the network's lock; reads wait for it
}

// Write is given one whole request: its size, and then its kind.
func (l *link) Write(request []byte) (int, error) {
	n := l.network
	n.mu.Lock()
	if n.release != nil && kmsg.Key(binary.BigEndian.Uint16(request[4:])) == n.holding {
		l.release = n.release
		select {
		case n.held <- struct{}{}:
		default:
		}
	}
	n.mu.Unlock()
	return l.Conn.Write(request)
}

func (l *link) Read(p []byte) (int, error) {
	l.network.mu.Lock()
	release := l.release
	l.network.mu.Unlock()
	if release != nil {
		select {
		case <-release:
		case <-l.closed:
		}
	}
	return l.Conn.Read(p)
}

// SetReadDeadline is how the client interrupts a read.
func (l *link) SetReadDeadline(at time.Time) error {
	if !at.IsZero() && !at.After(time.Now()) {
		l.Close()
	}
	return l.Conn.SetReadDeadline(at)
}

func (l *link) Close() error {
	defer l.once.Do(func() { close(l.closed) })
	return l.Conn.Close()
}
