package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Ports returns n free ports of the loopback address, for servers that must know theirs before they start.
// They are below those that the system hands out, so no other test's listener or connection gets one meanwhile.
func Ports(t testing.TB, n int) (ports []int) {
	t.Helper()
	const lowest, count = 12000, 20000
	for _, i := range rand.Perm(count) {
		if len(ports) == n {
			return ports
		}
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lowest+i)); err == nil && l.Close() == nil {
			ports = append(ports, lowest+i)
		}
	}
	t.Fatalf("found no %d free ports", n)
	return nil
}
