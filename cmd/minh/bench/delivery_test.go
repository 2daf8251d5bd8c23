package bench

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/config/testenv"
	"minh/forge/forgetest"
)

// delivery is a webhook request.
type delivery struct {
	header http.Header
	body   []byte
}

// capture opens an issue, and returns what the forge itself sent about it.
func capture(b *testing.B, w *rig.World) delivery {
	got := make(chan delivery, 1)
	w.InterceptDeliveries(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		if body, err := io.ReadAll(r.Body); err == nil && strings.Contains(strings.ToLower(r.Header.Get("X-Gitea-Event")+r.Header.Get("X-Gitlab-Event")), "issue") {
			offer(got, delivery{r.Header.Clone(), body})
		}
	})
	defer w.InterceptDeliveries(nil)
	w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "The export drops its last row", Body: "Export a table of three rows, and the file has two."})
	d := next(b, "a delivery", got)
	d.header.Del("Content-Length")
	return d
}

// edited is the delivery with each match of a pattern replaced, and signed again.
func (d delivery) edited(pattern, with string) delivery {
	d = delivery{d.header.Clone(), regexp.MustCompile(pattern).ReplaceAll(d.body, []byte(with))}
	if d.header.Get("X-Gitea-Signature") != "" {
		mac := hmac.New(sha256.New, []byte(rig.HookSecret))
		mac.Write(d.body)
		d.header.Set("X-Gitea-Signature", hex.EncodeToString(mac.Sum(nil)))
	}
	return d
}

func (d delivery) about(issue int) delivery {
	return d.edited(`("(?:number|iid)": ?)\d+`, "${1}"+strconv.Itoa(issue))
}

func (d delivery) send(client *http.Client, url string) error {
	req, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(d.body))
	if err != nil {
		return err
	}
	req.Header = d.header
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err = io.Copy(io.Discard, resp.Body); resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusAccepted {
		return fmt.Errorf("%s answered %s", url, resp.Status)
	}
	return err
}

var wrkRate = regexp.MustCompile(`Requests/sec:\s+([0-9.]+)`)

// load sends the deliveries in turn over 64 connections for ten seconds, and returns how many a second were taken.
func load(b *testing.B, url string, deliveries ...delivery) float64 {
	var script strings.Builder
	quote := func(s string) []byte { return rig.Must(json.Marshal(s))(b) }
	script.WriteString("local requests, i = {}, 0\nfunction init()\n")
	for _, d := range deliveries {
		must(b, d.send(http.DefaultClient, url))
		script.WriteString("table.insert(requests, wrk.format('POST', nil, {")
		for name := range d.header {
			fmt.Fprintf(&script, "[%s]=%s,", quote(name), quote(d.header.Get(name)))
		}
		fmt.Fprintf(&script, "}, [====[%s]====]))\n", d.body)
	}
	script.WriteString("end\nfunction request() i = i % #requests + 1 return requests[i] end\n")
	path := filepath.Join(b.TempDir(), "load.lua")
	must(b, os.WriteFile(path, []byte(script.String()), 0o600))

	out := rig.Must(exec.Command(testenv.Tool(b, "wrk"), "-t1", "-c64", "-d10s", "-s", path, url).CombinedOutput())(b)
	m := wrkRate.FindSubmatch(out)
	if m == nil || bytes.Contains(out, []byte("Non-2xx")) {
		b.Fatalf("wrk: %s", out)
	}
	return rig.Must(strconv.ParseFloat(string(m[1]), 64))(b)
}
