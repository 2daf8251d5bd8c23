// Package dashboard is the operator's web page: plain HTML, CSS and ES modules, with no build step.
// Every URL in it is relative, so that it works under a proxy's path prefix.
package dashboard

import (
	"embed"
	"html/template"
	"net/http"
)

var (
	//go:embed assets
	assets embed.FS
	//go:embed index.html
	index []byte
	//go:embed signin.html
	signInText string

	signIn = template.Must(template.New("signin").Parse(signInText))
)

const htmlType = "text/html; charset=utf-8"

// Page serves the dashboard, which asks the API for all that it shows.
func Page(w http.ResponseWriter) {
	w.Header().Set("Content-Type", htmlType)
	_, _ = w.Write(index)
}

// SignIn answers 401 with the page that asks for the token, and says so if a wrong one was tried.
func SignIn(w http.ResponseWriter, wrongToken bool) {
	w.Header().Set("Content-Type", htmlType)
	w.WriteHeader(http.StatusUnauthorized)
	_ = signIn.Execute(w, wrongToken)
}

// Asset serves a script, style sheet or icon. None of them holds data.
func Asset(w http.ResponseWriter, r *http.Request, name string) {
	http.ServeFileFS(w, r, assets, "assets/"+name)
}
