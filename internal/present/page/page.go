// Package page is the web page, served live or written as one offline file.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"io/fs"
	"strings"

	"taintobserver/detect"
)

//go:embed assets
var assets embed.FS

var shell = template.Must(template.ParseFS(assets, "assets/index.html"))

// shellData fills index.html. Without Script, the page links to its assets.
type shellData struct {
	Policy string
	Style  template.CSS
	Script template.JS
	Blocks []block
}

// Rules gives the page each kind's title and help, as JSON.
func (shellData) Rules() (string, error) {
	rules, err := json.Marshal(detect.Rules())
	return string(rules), err
}

// lockdown forbids everything that a policy does not then allow, and every way of turning a string into markup.
const lockdown = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The scripts are joined into one module, and so share a scope. None may use another's constants while it loads.
func script() string { return join("assets/js/*.js") + "start();\n" }

func style() string { return join("assets/css/*.css") }

func join(pattern string) string {
	names, err := fs.Glob(assets, pattern)
	if err != nil {
		panic(err)
	}
	var joined strings.Builder
	for _, name := range names {
		text, err := assets.ReadFile(name)
		if err != nil {
			panic(err)
		}
		// A browser hashes inline text after it has turned CRLF, which a Windows checkout has, into LF.
		joined.WriteString(strings.ReplaceAll(string(text), "\r\n", "\n"))
	}
	return joined.String()
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
