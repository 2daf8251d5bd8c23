package server

import (
	_ "embed" // the description
	"encoding/json"
	"net/http"
	"strings"

	"github.com/goccy/go-yaml"
)

var (
	//go:embed openapi.yaml
	openAPI string
	//go:embed schemas.yaml
	openAPISchemas string
)

// describe serves the two files as one document. The first ends inside its components.
func describe(w http.ResponseWriter, _ *http.Request) {
	const indent = "\n    "
	doc, err := yaml.YAMLToJSON([]byte(openAPI + "  schemas:" + indent + strings.ReplaceAll(openAPISchemas, "\n", indent)))
	reply(w, http.StatusOK, json.RawMessage(doc), err)
}
