//go:build linux

package faults

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qvdelta/qvdelta/internal/child"
)

// proxy stands on loopback before a server of the test, to cut and stall its connections.
type proxy struct {
	listener net.Listener
	links    sync.Map // of *link
}

type link struct {
	client, server net.Conn
	stall          atomic.Pointer[stall]
}

// stall holds up one direction of some connections. Holding the replies leaves a client in doubt of
// what the server did; holding the requests makes them arrive after the client has given up.
type stall struct {
	replies bool
	pass    atomic.Int64 // reads to let through first
	bit     atomic.Bool  // something is being held
	links   []*link
	over    chan struct{}
}

func newProxy(t testing.TB) *proxy {
	listener, err := net.Listen("tcp", child.Loopback(0))
	check(t, err)
	p := &proxy{listener: listener}
	t.Cleanup(func() {
		_ = listener.Close()
		cut(p.open())
	})
	return p
}

func (p *proxy) addr() string { return p.listener.Addr().String() }

func (p *proxy) serve(target string) {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", target)
		if err != nil {
			_ = client.Close()
			continue
		}
		l := &link{client: client, server: server}
		p.links.Store(l, nil)
		go p.pump(l, client, server)
		go p.pump(l, server, client)
	}
}

func (p *proxy) pump(l *link, from, to net.Conn) {
	defer p.links.Delete(l)
	defer cut([]*link{l})
	for buffer := make([]byte, 16<<10); ; {
		n, err := from.Read(buffer)
		if s := l.stall.Load(); s != nil && s.replies == (from == l.server) && s.pass.Add(-1) < 0 {
			s.bit.Store(true)
			<-s.over
		}
		if err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

func (p *proxy) open() (links []*link) {
	for l := range p.links.Range {
		links = append(links, l.(*link))
	}
	return links
}

// stall takes the connections that are open now. Later ones work.
func (p *proxy) stall(replies bool, pass int) *stall {
	s := &stall{replies: replies, links: p.open(), over: make(chan struct{})}
	s.pass.Store(int64(pass))
	for _, l := range s.links {
		l.stall.Store(s)
	}
	return s
}

func cut(links []*link) {
	for _, l := range links {
		_, _ = l.client.Close(), l.server.Close()
	}
}
