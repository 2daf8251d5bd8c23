package agent

import (
	"bytes"
	"io"
	"strings"

	"github.com/tidwall/gjson"
)

// price is dollars per million input tokens. Output costs five times as much.
type price struct{ input, cacheRead float64 }

// lowestPrice errs low, so that the meter never charges more than the bill.
func lowestPrice(model string) price {
	switch {
	case strings.Contains(model, "opus-4"):
		return price{5, 0.5}
	case strings.Contains(model, "sonnet-4"):
		return price{3, 0.3}
	case strings.Contains(model, "opus"):
		return price{4, 0.1}
	case strings.Contains(model, "haiku-4"):
		return price{1, 0.1}
	case strings.Contains(model, "haiku"):
		return price{0.1, 0.01}
	}
	return price{2, 0.05}
}

// bytesPerToken is for guesses at what the API did not get to count.
const bytesPerToken = 4

// meter reads the token counts from one response as it passes.
type meter struct {
	lines
	price        price
	requestBytes int

	input, cacheWrite, cacheRead, output float64
	streamedBytes                        int
	complete                             bool
	failure                              string // from an error event
}

func newMeter(request []byte) *meter {
	return &meter{price: lowestPrice(gjson.GetBytes(request, "model").Str), requestBytes: len(request)}
}

// reader returns where to copy a response of that type. Call flush after it.
func (m *meter) reader(contentType string) io.Writer {
	if !strings.HasPrefix(contentType, "text/event-stream") {
		m.each = m.read
		return oneLine{m}
	}
	m.each = func(line []byte) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			m.read(data)
		}
	}
	return m
}

// oneLine makes an indented JSON document a single line.
type oneLine struct{ to io.Writer }

func (o oneLine) Write(p []byte) (int, error) {
	return o.to.Write(bytes.ReplaceAll(p, []byte("\n"), []byte(" ")))
}

func (m *meter) read(data []byte) {
	event := gjson.ParseBytes(data)
	switch event.Get("type").Str {
	case "message_start":
		m.count(event.Get("message"))
	case "content_block_delta":
		m.streamedBytes += len(event.Get("delta").Raw)
	case "message_delta", "message":
		m.count(event)
		m.complete = true
	case "error":
		m.failure = event.Get("error.message").Str
	}
}

// count takes running totals.
func (m *meter) count(message gjson.Result) {
	// The answer names the model that is billed, whatever the request was made to look like.
	if model := message.Get("model").Str; model != "" {
		m.price = lowestPrice(model)
	}
	const maxTokens = 1e9
	total := func(field string) float64 { return min(message.Get("usage."+field).Num, maxTokens) }
	m.input = max(m.input, total("input_tokens"))
	m.cacheWrite = max(m.cacheWrite, total("cache_creation_input_tokens"))
	m.cacheRead = max(m.cacheRead, total("cache_read_input_tokens"))
	m.output = max(m.output, total("output_tokens"))
}

func (m *meter) costUSD() float64 {
	return (m.price.input*(m.input+1.25*m.cacheWrite+5*m.output) + m.price.cacheRead*m.cacheRead) / 1e6
}

// unseenUSD guesses at the part of a broken-off exchange for which no count came.
func (m *meter) unseenUSD() float64 {
	unseen := 5 * m.streamedBytes
	if m.input == 0 {
		unseen += m.requestBytes
	}
	return m.price.input * float64(unseen) / bytesPerToken / 1e6
}
