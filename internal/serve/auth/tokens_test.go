package auth

import (
	"crypto/sha256"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"taintobserver/test/testrig"
)

const secret = "s3cr3t-0123456789abcdef"

func TestBadTokenFilesNameTheLineAndNoToken(t *testing.T) {
	for contents, want := range map[string]string{
		"# none\n":                             "holds no token",
		"\ns3cr3t send":                        "tokens:2: a token must have at least",
		"0123456789abcdef " + secret:           "tokens:1: unknown right",
		secret + " send " + secret:             "tokens:1: cannot read field 3",
		secret + " send cluster=":              "tokens:1: cannot read field 3",
		secret + " send\n" + secret + " read":  "tokens:2: an earlier line has the same token",
		secret + " send,read,admin name=admin": "tokens:1: unknown right",
	} {
		if _, err := LoadTokens(testrig.WriteFile(t, "tokens", contents)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q gave %v, want %q", contents, err, want)
		}
	}
}

func TestPickToken(t *testing.T) {
	const servers = "# comment\r\nwest send cluster=west\r\nany send\r\neast send cluster=east\r\nreader read\r\n"
	for _, test := range []struct {
		contents      string
		right         Right
		cluster, want string
	}{
		{"alone\n", Read, "", "alone"},
		{servers, Read, "", "reader"},
		{servers, Send, "east", "east"},
		{servers, Send, "north", "any"},
		{servers, Send, "", "any"},
		{"west send cluster=west", Send, "", "west"},
		{"west send cluster=west", Send, "east", ""},
		{"west send cluster=west", Read, "", ""},
	} {
		if got, err := PickToken(testrig.WriteFile(t, "tokens", test.contents), test.right, test.cluster); got != test.want || (err != nil) != (got == "") {
			t.Errorf("%+v gave %q, %v", test, got, err)
		}
	}
}

func TestTokenFileAsWindowsSavesIt(t *testing.T) {
	token := strings.Repeat("a", 32)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(token + " send,ack\r\n")
	testrig.Check(t, err)
	for _, text := range []string{"\ufeff" + token + " send,ack\r\n", wide} {
		path := testrig.WriteFile(t, "tokens", text)
		tokens, err := LoadTokens(path)
		testrig.Check(t, err)
		picked, err := PickToken(path, Ack, "")
		if rights := tokens[sha256.Sum256([]byte(token))].Rights; err != nil || picked != token || len(rights) != 2 {
			t.Errorf("%q gave the rights %v, and the token %q: %v", text, rights, picked, err)
		}
	}
}
