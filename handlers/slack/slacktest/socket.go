package slacktest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/websocket"
)

const ticket = "double-ticket"

// socket is one Socket Mode connection. Messages are written to it under the server's lock.
type socket struct{ conn *websocket.Conn }

func (c *socket) write(data []byte) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(patience))
	_ = c.conn.WriteMessage(websocket.TextMessage, data) // what is lost stays unacknowledged, and is sent again
}

// Sockets counts the open Socket Mode connections.
func (s *Server) Sockets() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sockets)
}

// Disconnect asks every connection to reconnect, as Slack does every few hours.
func (s *Server) Disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.sockets {
		c.write([]byte(`{"type":"disconnect","reason":"refresh_requested"}`))
	}
	s.sockets = nil
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("ticket") != ticket {
		http.Error(w, "no ticket", http.StatusUnauthorized)
		return
	}
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	c := &socket{conn}
	if !s.join(c) {
		return
	}
	defer s.leave(c)
	gone := make(chan struct{})
	defer close(gone)
	go c.ping(gone)
	for {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		if conn.ReadJSON(&ack) != nil {
			return
		}
		s.mu.Lock()
		delete(s.unacked, ack.ID)
		s.mu.Unlock()
	}
}

// ping keeps the client from taking the connection for dead.
func (c *socket) ping(gone <-chan struct{}) {
	for c.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(patience)) == nil {
		select {
		case <-gone:
			return
		case <-time.After(5 * time.Second):
		}
	}
}

func (s *Server) join(c *socket) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down || len(s.sockets) == 10 {
		return false
	}
	s.sockets = append(s.sockets, c)
	c.write(fmt.Appendf(nil, `{"type":"hello","num_connections":%d}`, len(s.sockets)))
	for _, envelope := range s.unacked {
		c.write(envelope)
	}
	return true
}

func (s *Server) leave(c *socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == c })
	for _, envelope := range s.unacked {
		s.toNext(envelope)
	}
}

// push sends an envelope now or when there is a connection, and returns its id. The caller holds the lock.
func (s *Server) push(kind string, payload []byte) string {
	id := rand.Text()
	s.unacked[id] = fmt.Appendf(nil, `{"type":%q,"envelope_id":%q,"accepts_response_payload":false,"payload":%s}`, kind, id, payload)
	s.toNext(s.unacked[id])
	return id
}

// toNext takes the connections in turn, since Slack may use any of them.
func (s *Server) toNext(envelope []byte) {
	if len(s.sockets) > 0 {
		s.sockets[0].write(envelope)
		s.sockets = slices.Concat(s.sockets[1:], s.sockets[:1])
	}
}

func (s *Server) overSocket(kind string, payload []byte) {
	s.t.Helper()
	s.mu.Lock()
	id := s.push(kind, payload)
	s.mu.Unlock()
	s.Until("the bot to acknowledge "+string(payload), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.unacked[id] == nil
	})
}
