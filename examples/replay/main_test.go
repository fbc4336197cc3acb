package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func lastLine(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	err := run(args, &out)
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	return lines[len(lines)-1], err
}

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "events.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func line(time string) string { return `{"time":"` + time + `","partition":"p","key":"k"}` + "\n" }

func TestTheSample(t *testing.T) {
	for flags, want := range map[string]string{
		"":                          "accepted=12 handled=8 superseded=4 skipped=0 failed=0 abandoned=0",
		"-debounce 1h":              "accepted=12 handled=6 superseded=6 skipped=0 failed=0 abandoned=0",
		"-debounce 1h -max-wait 1m": "accepted=12 handled=7 superseded=5 skipped=0 failed=0 abandoned=0",
	} {
		got, err := lastLine(t, strings.Fields(flags)...)
		require.NoError(t, err)
		assert.Equal(t, want, got, flags)
	}
}

func TestAnOutageLeavesNoKeyStale(t *testing.T) {
	for _, outage := range []string{"30m", "24h"} { // The second outlasts the log.
		var out strings.Builder
		require.NoError(t, run([]string{"-outage", outage}, &out))
		assert.Regexp(t, `stale keys: 0 of 5, after [1-9]\d+ failed calls`, out.String())
	}
	_, err := lastLine(t, "-outage", "-1s")
	assert.EqualError(t, err, "-outage must be from 0 to 24h, got -1s")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := string(sample)
	for name, content := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"byte order mark": "\ufeff" + clean,
		"blank lines":     "\n" + strings.ReplaceAll(clean, "\n", "\n \t\n"),
		"no last newline": strings.TrimSpace(clean),
		"upper case":      strings.ToUpper(clean),
		"lower case":      strings.ToLower(clean),
		"space in a time": strings.ReplaceAll(clean, "01T", "01 "),
		"offset as %z":    strings.ReplaceAll(clean, "Z", "+0000"),
		"more fields":     strings.ReplaceAll(clean, "{", `{"user":7,`),
	} {
		got, err := lastLine(t, saved(t, content))
		require.NoError(t, err, name)
		assert.Equal(t, "accepted=12 handled=8 superseded=4 skipped=0 failed=0 abandoned=0", got, name)
	}
}

func TestAnEventOutOfOrderArrivesAtOnce(t *testing.T) {
	got, err := lastLine(t, saved(t, line("2024-01-01T00:00:00Z")+line("2024-01-01T01:00:00Z")+line("1970-01-01T00:00:00Z")))
	require.NoError(t, err)
	assert.Equal(t, "accepted=3 handled=2 superseded=1 skipped=0 failed=0 abandoned=0", got)
}

func TestLinesOutOfOrderAreCounted(t *testing.T) {
	for days, want := range map[string]string{"1 2 2 3": "", "4 3 2 1": "3 of 4 lines", "1 4 2 3 4": "2 of 5 lines"} {
		var log, out strings.Builder
		for day := range strings.FieldsSeq(days) {
			log.WriteString(line("2024-01-0" + day + "T00:00:00Z"))
		}
		require.NoError(t, run([]string{saved(t, log.String())}, &out))
		if want == "" {
			assert.NotContains(t, out.String(), "out of order")
		} else {
			assert.Contains(t, out.String(), "warning: "+want+" were out of order")
		}
	}
}

func TestKeysAreNeverMergedByBadText(t *testing.T) {
	log := func(keys ...string) (text string) {
		for _, key := range keys {
			text += strings.Replace(line("2024-01-01T00:00:00Z"), `"k"`, `"`+key+`"`, 1)
		}
		return text
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(log("Zoë", "Zoé"))
	require.NoError(t, err)
	for _, content := range []string{log("Zoë", "Zoé"), utf16, log("a\ufffd", `b\uFFFD`)} {
		got, err := lastLine(t, saved(t, content))
		require.NoError(t, err)
		assert.Contains(t, got, "accepted=2 handled=2")
	}
	for content, want := range map[string]string{
		log("Zoe", "Zo\xeb", "Zo\xe9"):                    ":2: the line is not valid UTF-8",
		"\ufeff" + log("Zoe", "Zo\xeb"):                   ":2: the line is not valid UTF-8",
		strings.Replace(utf16, "\xe9\x00", "\x00\xd8", 1): ":2: the line is not valid UTF-8 or UTF-16",
		log("Zoe", `Zo\udceb`):                            `:2: "partition" or "key" has a \u escape`,
	} {
		_, err := lastLine(t, saved(t, content))
		assert.ErrorContains(t, err, want)
	}
}

func TestABadLineIsNamed(t *testing.T) {
	for bad, want := range map[string]string{
		"not json":                         "want an object",
		`{"partition":"p","key":"k"}`:      `"time" is missing`,
		`{"time":"x","key":"k"}`:           `"partition" is missing`,
		`{"time":"x","partition":"p"}`:     `"key" is missing`,
		line("01/02/2024"):                 `time "01/02/2024" is not RFC 3339`,
		line("9024-01-01T00:00:00Z"):       "time 9024-01-01 00:00:00 +0000 UTC is more than 250 years after",
		strings.Repeat("x", longestLine+1): "the line is longer than 1048576 bytes",
	} {
		path := saved(t, line("2024-01-01T00:00:00Z")+"\r\n"+bad)
		_, err := lastLine(t, path)
		assert.ErrorContains(t, err, path+":3: "+want)
	}
}

func TestBadArguments(t *testing.T) {
	_, err := lastLine(t, "-debounce", "-1s")
	assert.ErrorContains(t, err, "DebounceTime must not be negative, got -1s")
	_, err = lastLine(t, "events.jsonl", "-debounce", "1h")
	assert.ErrorContains(t, err, "want at most one file, after the flags")
	_, err = lastLine(t, filepath.Join(t.TempDir(), "missing.jsonl"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}
