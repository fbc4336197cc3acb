//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A process is the service, running on a port of its own.
type process struct {
	cmd    *exec.Cmd
	url    string
	client *http.Client
	output chan string // what it printed after its address, once it has ended
	log    strings.Builder
}

func launch(t *testing.T, program string, env []string, args ...string) *process {
	t.Helper()
	ctx, kill := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(kill)
	p := &process{client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, output: make(chan string, 1)}
	p.cmd = exec.CommandContext(ctx, program, append([]string{"-addr", "127.0.0.1:0"}, args...)...)
	p.cmd.Env, p.cmd.Stderr = append([]string{"GORACE=atexit_sleep_ms=0"}, env...), &p.log
	pipe, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	stdout := bufio.NewReader(pipe)
	first, err := stdout.ReadString('\n')
	if err != nil {
		require.Fail(t, "it did not start", "%v\n%s", p.cmd.Wait(), &p.log)
	}
	p.url = strings.TrimSpace(strings.TrimPrefix(first, "listening on "))
	go func() {
		rest, _ := io.ReadAll(stdout)
		p.output <- string(rest)
	}()
	return p
}

// send returns a status of 0 if there was no answer.
func (p *process) send(method, path, form string) (status int, body string) {
	request, err := http.NewRequest(method, p.url+path, strings.NewReader(form))
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := p.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (p *process) interrupt(t *testing.T) (lines []string) {
	t.Helper()
	require.NoError(t, p.cmd.Process.Signal(os.Interrupt))
	output := <-p.output
	require.NoError(t, p.cmd.Wait(), &p.log)
	return strings.Split(strings.TrimSpace(output), "\n")
}

// build uses the race detector if this test does, and so the same compiled packages.
func build(t *testing.T) (program string) {
	t.Helper()
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	program = filepath.Join(t.TempDir(), "service")
	out, err := exec.Command("go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-ldflags=-s", "-o", program, ".").CombinedOutput()
	require.NoError(t, err, string(out))
	return program
}

func TestService(t *testing.T) {
	program := build(t)
	// No quiet period ends by itself, so all handling is owed to the signal.
	patient := []string{"MYCONF_HANDLER_DEBOUNCETIME=1h", "MYCONF_HANDLER_MAXWAIT=0"}

	t.Run("the curl lines of the doc comment", func(t *testing.T) {
		source, err := os.ReadFile("main.go")
		require.NoError(t, err)
		curls := regexp.MustCompile(`(?m)^//\tcurl (?:-X (\w+) )?localhost:8080(\S+)(?: -d (\S+))?$`).FindAllStringSubmatch(string(source), -1)
		require.Len(t, curls, strings.Count(string(source), "\tcurl "))
		p := launch(t, program, patient)
		bodies := map[string]string{}
		for _, curl := range curls {
			if curl[2] == "/search/overload" {
				continue // It would take seconds to drain, so TestEachStateCanBeBroughtAbout sends it in virtual time.
			}
			status, body := p.send(curl[1], curl[2], curl[3])
			assert.Equal(t, 2, status/100, "%s: %s", curl[0], body)
			bodies[curl[2]] = body
		}
		assert.Regexp(t, `"name": "search",\s+"enabled": false,\s+"accepted": 3,`, bodies["/admin/handlers"])
		assert.Contains(t, bodies["/metrics"], `sluice_handler_accepted_total{handler="cache"} 4`)
		for _, path := range []string{"", "/admin"} {
			_, page := p.send("GET", path, "")
			assert.Contains(t, page, "<h1>Handlers</h1>")
		}
		for _, path := range []string{"/products/9", "/dependency/asleep"} {
			status, _ := p.send("PUT", path, "")
			assert.Equal(t, http.StatusBadRequest, status)
		}

		assert.ElementsMatch(t, []string{
			`search: superseded main.renamed{id:"1", name:"Tea"}`,
			`search: handled main.renamed{id:"1", name:"Sencha"}`,
			`search: handled main.renamed{id:"3", name:"Jam"}`,
			`cache: superseded main.renamed{id:"1", name:"Tea"}`,
			`cache: handled main.renamed{id:"1", name:"Sencha"}`,
			`cache: handled main.deleted{id:"2"}`,
			`cache: handled main.renamed{id:"3", name:"Jam"}`,
			"search accepted 3: handled 2, superseded 1, skipped 0, failed 0, abandoned 0, pending 0",
			"cache accepted 4: handled 3, superseded 1, skipped 0, failed 0, abandoned 0, pending 0",
		}, p.interrupt(t))
	})

	t.Run("a signal amid requests leaves each accepted event one outcome", func(t *testing.T) {
		p := launch(t, program, patient)
		var busy, clients sync.WaitGroup
		accepted := make([][]string, 4)
		for c := range accepted {
			busy.Add(1)
			clients.Go(func() {
				warm := sync.OnceFunc(busy.Done)
				defer warm()
				for n := 0; ; n++ {
					if status, _ := p.send("PUT", fmt.Sprint("/products/", c), fmt.Sprint("name=", n)); status != http.StatusAccepted {
						return
					}
					accepted[c] = append(accepted[c], fmt.Sprintf(`main.renamed{id:"%d", name:"%d"}`, c, n))
					if n == 25 {
						warm()
					}
				}
			})
		}
		busy.Wait()
		lines := p.interrupt(t)
		clients.Wait()

		var want []string
		for _, events := range accepted {
			require.Greater(t, len(events), 25)
			for i, e := range events {
				outcome := "superseded"
				if i == len(events)-1 {
					outcome = "handled"
				}
				want = append(want, "search: "+outcome+" "+e, "cache: "+outcome+" "+e)
			}
		}
		assert.ElementsMatch(t, want, lines[:len(lines)-2])
	})

	t.Run("a file overrides the embedded one", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "application.properties")
		require.NoError(t, os.WriteFile(file, []byte("myconf.handler.enable.cache=false\n"), 0o600))
		p := launch(t, program, nil, file)
		p.send("DELETE", "/products/1", "")
		assert.Contains(t, p.interrupt(t), `cache: skipped main.deleted{id:"1"}`)
	})

	t.Run("the flags alone make it fail", func(t *testing.T) {
		p := launch(t, program, []string{"MYCONF_HANDLER_DEBOUNCETIME=0", "MYCONF_HANDLER_RETRYCOUNT=0"}, "-traffic", "-dependency", "failing")
		assert.Eventually(t, func() bool {
			_, body := p.send("GET", "/admin/handlers", "")
			return strings.Contains(body, `"health": "failing"`)
		}, 30*time.Second, 20*time.Millisecond)
		p.send("PUT", "/dependency/healthy", "")
		p.interrupt(t)
	})

	t.Run("a bad argument is named", func(t *testing.T) {
		for arg, says := range map[string]string{"missing.yml": "missing.yml", "-dependency=asleep": `hung, got "asleep"`} {
			out, err := exec.Command(program, "-addr", "127.0.0.1:0", arg).CombinedOutput()
			assert.Error(t, err)
			assert.Contains(t, string(out), says)
		}
	})
}

func TestThePrintedAddressIsOneThatABrowserOpens(t *testing.T) {
	assert.Equal(t, "localhost:80", browsable(&net.TCPAddr{IP: net.IPv6unspecified, Port: 80}))
	assert.Equal(t, "[::1]:80", browsable(&net.TCPAddr{IP: net.IPv6loopback, Port: 80}))
}
