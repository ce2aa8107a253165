package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/eventflux-go/eventflux/internal/builtin"
	"github.com/eventflux-go/eventflux/internal/config"
)

func TestConfigScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/config", RequireExplicitExec: true})
}

// shell runs a command line in dir, with an environment that holds nothing of the caller's configuration.
func shell(t *testing.T, dir, line string, env ...string) (stdout, stderr string) {
	var out, errOut strings.Builder
	command := exec.CommandContext(t.Context(), "sh", "-c", line)
	command.Dir, command.Stdout, command.Stderr = dir, &out, &errOut
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}, env...)
	_ = command.Run() // what it printed is what is checked
	return out.String(), errOut.String()
}

func writeIn(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// TestConfigurationPage follows the page from top to bottom. A block under a file's name is that file. In a
// console block, a command is followed by its data, or else its messages, where ... stands for any lines.
func TestConfigurationPage(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	dir, commands := t.TempDir(), 0
	for _, block := range regexp.MustCompile("(?ms)^(?:`([\\w.-]+)`\n\n)?```(\\w+)\n(.*?)^```").FindAllStringSubmatch(string(page), -1) {
		name, language, text := block[1], block[2], block[3]
		if language != "console" {
			writeIn(t, dir, name, text)
			continue
		}
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(text, -1)[1:] {
			line, want, _ := strings.Cut(step, "\n")
			got, messages := shell(t, dir, line)
			if commands++; got == "" {
				got = messages
			}
			pattern := strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`+"\n", `(.*\n)*`)
			if !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
				t.Errorf("$ %s\ngot:\n%swant:\n%s", line, got, want)
			}
		}
	}
	if commands != strings.Count(string(page), "\n$ ") {
		t.Errorf("only %d of the page's commands ran", commands)
	}
}

const marker = "zq7marker"

// TestNoSecretEscapes plants a marker in each secret option, URL and header of every built-in extension, by
// each way of giving a value. Then it makes the app fail, at a server that repeats all that it was sent.
func TestNoSecretEscapes(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := httputil.DumpRequest(r, false)
		user, password, _ := r.BasicAuth()
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, user+":"+password+" "+r.Header.Get("Authorization")+" "+string(request))
	}))
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()

	planted := 0
	for _, group := range config.Groups(builtin.Registry()) {
		for _, declared := range group.Options {
			def := declared.Def()
			key, values := strings.Replace(def.Key, "*", "Authorization", 1), []string{marker}
			switch {
			case strings.Contains(def.Expects, "URL"):
				values = []string{"http://u:" + marker + "@" + host + "/?api_key=" + marker,
					"ht tp://u:%/" + marker + "@" + host}
			case strings.HasSuffix(def.Key, ".headers"):
				values = []string{"Accept: */*, Authorization: Bearer " + marker}
			case strings.HasSuffix(def.Key, ".headers.*"):
				values = []string{"Bearer " + marker}
			case !def.Secret:
				continue
			}
			for _, value := range values {
				planted++
				t.Run(group.Title+"/"+key, func(t *testing.T) { plant(t, group.Title, key, value, host) })
			}
		}
	}
	if planted < 25 {
		t.Errorf("only %d secrets were planted", planted)
	}
}

func plant(t *testing.T, group, key, value, host string) {
	t.Parallel()
	kind, name, _ := strings.Cut(strings.ToLower(group), " ")
	object, with := "STREAM", map[string]string{
		"source":  "type = source, format = json, error.strategy = fail, extension = " + name,
		"sink":    "type = sink, format = json, extension = " + name,
		"reading": "type = source, extension = kafka, format = " + name,
		"writing": "type = sink, extension = kafka, format = " + name,
		"table":   "extension = " + name,
	}[kind]
	if kind == "table" {
		object = "TABLE"
	}
	section := strings.ToLower(object) + "s.S"
	variable := "EVENTFLUX_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(section+"."+key))

	dir := t.TempDir()
	writeIn(t, dir, "base.toml", fmt.Sprintf(`[application]
		http.url = "http://%s"
		kafka = { brokers = "%[1]s", topic = "t", security.protocol = "SASL_SSL", username = "u", password = "${OTHER}" }
		postgres.database = "d"
		mysql.database = "d"`, host))
	writeIn(t, dir, "literal.toml", fmt.Sprintf("%s = { %s = '%s', oops = 1 }", section, key, value))
	writeIn(t, dir, "reference.toml", fmt.Sprintf("%s.%s = '${X}'", section, key))
	for file, more := range map[string]string{
		"app.sql":     "",
		"literal.sql": fmt.Sprintf(", '%s' = '%s'", key, value),
		"typo.sql":    fmt.Sprintf(", '%s' = '%s', oops = 1", key, value),
		"broken.sql":  fmt.Sprintf(", '%s' = '%s', ,", key, value),
	} {
		writeIn(t, dir, file, fmt.Sprintf("CREATE %s S (n INT) WITH (%s%s); INSERT INTO S VALUES (1);", object, with, more))
	}
	script := strings.ReplaceAll(`
		eventflux run literal.sql $c --state-dir state/a
		eventflux errors list literal.sql $c --state-dir state/a
		eventflux run app.sql $c -c reference.toml --state-dir state/b
		env "`+variable+`=$X" eventflux config show app.sql $c --origin
		eventflux explain literal.sql $c
		eventflux config validate literal.sql $c --connect
		eventflux config validate typo.sql $c -c literal.toml --production
		eventflux config validate broken.sql $c`, "$c", "-c base.toml")
	stdout, stderr := shell(t, dir, script, "X="+value, "OTHER=other")
	if strings.Contains(stdout+stderr, marker) || !strings.Contains(stdout+stderr, "****") {
		t.Errorf("the secret is not masked:\n%s%s", stdout, stderr)
	}
	stored := os.DirFS(filepath.Join(dir, "state"))
	_ = fs.WalkDir(stored, ".", func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := fs.ReadFile(stored, path); bytes.Contains(data, []byte(marker)) {
			t.Errorf("%s holds the secret", path)
		}
		return nil
	})
}
