package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"minh/handlers/ops"
	"minh/server/wire"
)

const maxAPIBody = 1 << 20

// answer makes a handler of a question that is asked in the URL.
func answer[Out any](a api, ask func(*http.Request, *query) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		out, err := ask(r, parseQuery(r))
		reply(w, http.StatusOK, out, a.masked(err))
	}
}

// obey makes a handler of an order that is given in a JSON body.
func obey[In, Out any](a api, status int, do func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if in, ok := decode[In](w, r); ok {
			out, err := do(r.Context(), in)
			reply(w, status, out, a.masked(err))
		}
	}
}

// decode reads a request's body, or answers with what is wrong. An empty body is an empty object.
// Query parameters are refused: to drop `?targets=` silently would start a run of everything.
func decode[In any](w http.ResponseWriter, r *http.Request) (in In, ok bool) {
	if r.URL.RawQuery != "" {
		fail(w, http.StatusBadRequest, "this route takes a JSON body, and no query parameters")
		return in, false
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxAPIBody))
	if err != nil {
		refuseBody(w, err)
		return in, false
	}
	if err := unmarshal(body, &in); err != nil {
		fail(w, http.StatusBadRequest, "bad JSON body: "+err.Error())
		return in, false
	}
	return in, true
}

func unmarshal[In any](body []byte, in *In) error {
	d := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	d.DisallowUnknownFields()
	err := d.Decode(in)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return errors.New("it must be an object")
		}
		return fmt.Errorf("%q takes %s, not %s", mismatch.Field, mismatch.Type.Kind(), mismatch.Value)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the object")
	}
	return nil
}

// reply sends out, or else the problem that err is.
func reply[Out any](w http.ResponseWriter, status int, out Out, err error) {
	var body []byte
	if err == nil {
		body, err = json.Marshal(out)
	}
	if err != nil {
		problem := wire.ProblemOf(err)
		fail(w, problem.Status, problem.Error)
		return
	}
	// A failed write means that the caller has gone, and there is nobody left to tell.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
}

func fail(w http.ResponseWriter, status int, cause string) {
	reply(w, status, wire.Problem{Error: cause, Status: status}, nil)
}

func invalid(format string, args ...any) error {
	return ops.Refuse(ops.ErrInvalid, fmt.Sprintf(format, args...))
}
