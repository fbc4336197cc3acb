package config_test

import (
	"context"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const prefix = "myconf.handler"

func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func yml(t *testing.T, text string) string { return save(t, "app.yml", text) }

// props saves a properties file in which ~ stands for the prefix.
func props(t *testing.T, text string) string {
	return save(t, "app.properties", strings.ReplaceAll(text, "~", prefix+"."))
}

func load(t *testing.T, paths ...string) *handler.Properties {
	t.Helper()
	p, err := config.Load(prefix, paths...)
	require.NoError(t, err)
	return p
}

func setenv(t *testing.T, variables string) {
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := &handler.Properties{
		BufferSize: 5000, DebounceTime: 1500 * time.Millisecond, MaxAllowedLag: 30 * time.Second,
		PartitionTTLFactor: 4, WorkersPerCore: 2, QueueCap: 100, RetryCount: 7, Backoff: 250 * time.Millisecond,
		AttemptTimeout: 5 * time.Minute, RevisitAfter: 30 * time.Second, CatchUpKeys: math.MaxInt, MaxBatch: 100,
		MaxPending: 1_000_000, Enable: map[string]bool{"OrderHandler": true, "billing/Zoë": false},
	}
	replace := func(pattern, with string) func(string) string {
		return func(s string) string { return regexp.MustCompile(pattern).ReplaceAllString(s, with) }
	}
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			s, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			return s
		}
	}
	for name, change := range map[string]func(string) string{
		"clean":            strings.Clone,
		"CRLF":             replace("\n", "\r\n"),
		"CR":               replace("\n", "\r"),
		"BOM":              replace(`\A`, "\ufeff"),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"Latin-1 comment":  replace("é", "\xe9"),
		"no final newline": strings.TrimSpace,
		"blank lines":      replace(`([^\\])\n`, "$1\n\n  \n"),
		"trailing spaces":  replace(`([^\\])\n`, "$1 \t\n"),
		"double quotes":    replace(`(=|: )(\w+)\n`, "$1\"$2\"\n"),
		"single quotes":    replace(`(=|: )(\w+)\n`, "$1'$2'\n"),
		"spaced equals":    replace("=", " = "),
		"capitals":         replace("myconf", "MyConf"),
	} {
		for _, file := range []string{"application.yml", "application.properties"} {
			t.Run(name+"/"+file, func(t *testing.T) {
				clean, err := os.ReadFile(filepath.Join("testdata", file))
				require.NoError(t, err)
				assert.Equal(t, want, load(t, save(t, strings.ToUpper(file), change(string(clean)))))
			})
		}
	}
}

func TestEveryFieldHasAKey(t *testing.T) {
	for field := range reflect.TypeFor[handler.Properties]().Fields() {
		if field.Name == "Enable" {
			continue
		}
		want := handler.DefaultProperties()
		value := int64(77)
		if field.Type == reflect.TypeFor[time.Duration]() {
			value *= int64(time.Millisecond)
		}
		reflect.ValueOf(want).Elem().FieldByIndex(field.Index).SetInt(value)
		assert.Equal(t, want, load(t, props(t, "~"+field.Name+"=77")), field.Name)
	}
}

func TestTheLimitsOnAFailingDependency(t *testing.T) {
	want := handler.DefaultProperties()
	want.AttemptTimeout, want.MaxBackoff, want.MaxPendingPerPartition = 30*time.Second, 500*time.Millisecond, 100
	assert.Equal(t, want, load(t, yml(t, "myconf.handler: {attempt-timeout: 30s, max-backoff: 500, max-pending-per-partition: 100}")))

	setenv(t, "MYCONF_HANDLER_ATTEMPTTIMEOUT=PT30S MYCONF_HANDLER_MAX_BACKOFF=500ms MYCONF_HANDLER_MAX_PENDING_PER_PARTITION=100")
	assert.Equal(t, want, load(t))

	setenv(t, "MYCONF_HANDLER_ATTEMPTTIMEOUT=-1s MYCONF_HANDLER_MAX_BACKOFF=-1s MYCONF_HANDLER_MAX_PENDING_PER_PARTITION=-1")
	_, err := config.Load(prefix)
	assert.ErrorContains(t, err, "MYCONF_HANDLER_ATTEMPTTIMEOUT: Properties.AttemptTimeout must not be negative")
	assert.ErrorContains(t, err, "MYCONF_HANDLER_MAX_BACKOFF: Properties.MaxBackoff must not be negative")
	assert.ErrorContains(t, err, "MYCONF_HANDLER_MAX_PENDING_PER_PARTITION: Properties.MaxPendingPerPartition must not be negative")
}

func TestRevisitAfterCanBeSwitchedOff(t *testing.T) {
	assert.Equal(t, 2*time.Minute, load(t, yml(t, "myconf.handler.revisit-after: 2m")).RevisitAfter)
	setenv(t, "MYCONF_HANDLER_REVISITAFTER=0")
	assert.Zero(t, load(t).RevisitAfter)
}

func TestMaxBatch(t *testing.T) {
	assert.Equal(t, 500, load(t, yml(t, "myconf.handler.max-batch: 500")).MaxBatch)
	_, err := config.Load(prefix, yml(t, "myconf.handler.max-batch: -1"))
	assert.ErrorContains(t, err, "Properties.MaxBatch must not be negative")
}

func TestNothingSetGivesTheDefaults(t *testing.T) {
	for _, text := range []string{
		"", "# nothing", "---\n", "myconf:\n  handler:\n", "myconf.handler.enable:\n", "myconf.handler: {}",
		"myconf.handlers.bogus: 1\nmyconf.other: [1, {a: b}]\nother: ${UNSET}",
	} {
		assert.Equal(t, handler.DefaultProperties(), load(t, yml(t, text)), text)
	}
	assert.Equal(t, handler.DefaultProperties(), load(t))
}

func TestSpellingsInYAML(t *testing.T) {
	for _, text := range []string{
		"myconf:\n  handler:\n    defaultRetryCount: 1000",
		"myconf:\n  handler:\n    default_retry_count: 1000",
		"myconf.handler:\n  retry-count: '1000'",
		"myconf:\n  handler.RETRY_COUNT: 1_000",
		"my-conf: {handler: {retryCount: 0x3e8}}",
		"n: &n 1000\nmyconf.handler.retry-count: *n",
		"base: &base {retry-count: 1000}\nmyconf.handler:\n  <<: *base",
		"base: &base {retry-count: 1}\nmyconf.handler:\n  retry-count: 1000\n  <<: *base",
		"base: &base {retryCount: 1}\nmyconf.handler:\n  <<: *base\n  retry-count: 1000",
		"a: &a {retry-count: 1000}\nb: &b {queue-cap: 1}\nmyconf.handler:\n  <<: *b\n  <<: *a",
		"base: &base {myConf: {handler.retry-count: 1000}}\n<<: *base\nmy-conf: {other: 1}",
		"# a\u00a0comment\ntitle: Prix\u00a0!\nsecret: !vault x\nmyconf.handler.retry-count:\t1000",
		"a: &a {retry-count: 1000}\nb: &b {retry-count: 1}\nmyconf.handler:\n  <<: [*a, *b]",
		"myconf.handler.retry-count: 1\n---\nmyconf.handler.default-retry-count: 1000",
	} {
		assert.Equal(t, 1000, load(t, yml(t, text)).RetryCount, text)
	}
}

func TestSpellingsInProperties(t *testing.T) {
	for _, text := range []string{
		"~retry-count: 10", "  ~retry-count 10", "~retry-count=1\n~retry-count=10", "~retry-count=\\u00310",
		"=====\n~retry-count=10", "~retry-count=${UNSET\\\n  :10}", "myconf.handler[retry-count]=10",
	} {
		assert.Equal(t, 10, load(t, props(t, text)).RetryCount, text)
	}
}

func TestSpellingsInTheEnvironment(t *testing.T) {
	for _, name := range []string{
		"MYAPP_HANDLER_DEFAULTRETRYCOUNT", "MY_APP_HANDLER_DEFAULT_RETRY_COUNT", "MYAPP_HANDLER_RETRYCOUNT",
		"myapp_handler_retrycount", "my-app.handler.retry-count",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "9")
			p, err := config.Load("my-app.handler")
			require.NoError(t, err)
			assert.Equal(t, 9, p.RetryCount)
		})
	}
}

func TestDurations(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"0": 0, "500": 500 * time.Millisecond, "+500ms": 500 * time.Millisecond, "010": 10 * time.Millisecond,
		"7ns": 7, "7us": 7000, "2s": 2 * time.Second, "2S": 2 * time.Second, "3m": 3 * time.Minute,
		"4h": 4 * time.Hour, "2d": 48 * time.Hour, "1m30s": 90 * time.Second,
		"PT2S": 2 * time.Second, "pt0.5s": 500 * time.Millisecond, "PT0,5S": 500 * time.Millisecond,
		"P1D": 24 * time.Hour, "P1DT2H3M4S": 26*time.Hour + 184*time.Second,
	} {
		assert.Equal(t, want, load(t, props(t, "~debounce-time="+value)).DebounceTime, value)
	}
	for _, value := range []string{"", "P", "PT", "P1M", "2 s", "1.5", "2w", "106752d", "P106751DT24H", "9999999999999999"} {
		_, err := config.Load(prefix, props(t, "~debounce-time="+value))
		assert.ErrorContains(t, err, "is not a duration", value)
	}
}

func TestHandlerNamesAndBooleans(t *testing.T) {
	assert.Equal(t, map[string]bool{
		"Order": true, "order": false, "a.B-c_d": true, "/kept x": false, "stripped": true, "x.y": false, "1": true, "0": false,
	}, load(t, yml(t, `
myconf.handler.enable:
  Order: yes
  order: NO
  a.B-c_d: On
  "[/kept x]": off
  /stripped: TRUE
  x: {y: "false"}
  1: 1
  0: 0
`)).Enable)
}

func TestLaterSourcesOverrideEarlierOnes(t *testing.T) {
	embedded := fstest.MapFS{"defaults.yml": {Data: []byte(
		"myconf.handler: {max-pending: 1, queue-cap: 1, buffer-size: 1, retry-count: '${UNSET}', enable: {A: no, B: no}}")}}
	t.Setenv("MYCONF_HANDLER_RETRYCOUNT", "4")
	p, err := config.Defaults(embedded, "defaults.yml").Load(prefix,
		props(t, "~handler-queue-cap=2\n~buffer-size=2\n~retry-count=2\n~enable.B=yes"),
		"optional:"+filepath.Join(t.TempDir(), "absent.yml"),
		"optional:"+yml(t, "myconf.handler: {backpressureBufferSize: 3, retry-count: 3}"))
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3, 4}, []int{p.MaxPending, p.QueueCap, p.BufferSize, p.RetryCount})
	assert.Equal(t, map[string]bool{"A": false, "B": true}, p.Enable)
}

func TestTheEnvironmentSwitchesHandlersInAnyCase(t *testing.T) {
	setenv(t, "MYCONF_HANDLER_ENABLE_ORDERHANDLER=false MYCONF_HANDLER_ENABLE_MAIL_OUT=on MYCONF_HANDLER_ENABLE_AUDITLOG=0")
	p := load(t, props(t, "~enable.OrderHandler=true\n~enable[mail/out]=false\n~enable.Other=false"))
	switches := handler.NewDisablingService()
	for _, name := range []string{"OrderHandler", "mail/out", "audit-log", "Other", "other", "Another"} {
		h, err := handler.New(t.Context(), handler.Config[string]{
			Name: name, Properties: p, Disabling: switches, Logger: slog.New(slog.DiscardHandler),
			PartitionKey: strings.Clone, Handle: func(context.Context, string) error { return nil },
		})
		require.NoError(t, err)
		defer func() { assert.NoError(t, h.Shutdown(t.Context())) }()
	}
	assert.ElementsMatch(t, []string{"OrderHandler", "audit-log", "Other", "other"}, switches.Disabled())
}

func TestPlaceholders(t *testing.T) {
	setenv(t, "TEST_N=12 APP_MAXTRIES=12 TEST_NAME=TEST_N MYCONF_HANDLER_TRIES=12")
	for _, text := range []string{
		"${TEST_N}", "${TEST_N:1}", "${UNSET:12}", "${UNSET:${TEST_N}}", "${UNSET:${UNSET_TOO:12}}", "${${TEST_NAME}}",
		"1${UNSET:}${UNSET:2}", "${app.max-tries}\napp.max-tries=1", "${app.some-count}\napp.someCount=${TEST_N}",
	} {
		assert.Equal(t, 12, load(t, props(t, "~queue-cap=${MYCONF_HANDLER_TRIES}\n~retry-count="+text)).RetryCount, text)
	}
}

func TestErrorsNameTheFileAndTheKey(t *testing.T) {
	for text, want := range map[string]string{
		"~retry-cuont=1":                          "retry-cuont: unknown key; the known ones are enable.NAME, debounce-time,",
		"~retry.count=1":                          "retry.count: unknown key",
		"~retry-count.max=1":                      "retry-count.max: unknown key",
		"~enable=true":                            "enable: unknown key",
		"~retry-count=":                           `retry-count: "" is not a whole number`,
		"~buffer-size=10,000":                     `buffer-size: "10,000" is not a whole number`,
		"~buffer-size=99999999999999999999":       `buffer-size: "99999999999999999999" is out of range`,
		"~debounce-time-millis=2s":                `debounce-time-millis: "2s" is not a whole number`,
		"~enable.A=maybe":                         `enable.A: "maybe" is not true, false`,
		"~enable.Zo\xeb=no":                       "enable.Zo\ufffd: the key is not valid UTF-8",
		"~handlerQueueCap=0":                      "handlerQueueCap: Properties.QueueCap must be positive, got 0",
		"~backoff=-1s":                            "backoff: Properties.Backoff must not be negative, got -1s",
		"~backoff=1\n~defaultBackoffMillis=2":     "defaultBackoffMillis: myconf.handler.backoff sets the same thing",
		"~backoff=${UNSET}":                       "backoff: ${UNSET} is not set and has no default",
		"~backoff=${UNSET":                        `backoff: "${UNSET" is not a duration`,
		"~backoff=${x.a}\nx.a=${x.a}":             "backoff: ${x.a} refers to itself",
		"~backoff=" + strings.Repeat("${:}", 101): "backoff: the value needs more than 100 placeholders",
	} {
		path := props(t, text)
		p, err := config.Load(prefix, path)
		assert.Nil(t, p)
		assert.ErrorContains(t, err, path+": myconf.handler."+want)
	}
}

func TestAllBadEntriesAreReported(t *testing.T) {
	t.Setenv("MYCONF_HANDLER_RETRIES", "1")
	path := yml(t, "myconf:\n  handler:\n    buffer-size: 0\n    queue-cap: 10.000\n    retry-count: 1\n")
	_, err := config.Load(prefix, path)
	assert.ErrorContains(t, err, "environment variable MYCONF_HANDLER_RETRIES: unknown key")
	assert.ErrorContains(t, err, path+":3: myconf.handler.buffer-size: ")
	assert.ErrorContains(t, err, path+":4: myconf.handler.queue-cap: ")
	assert.Len(t, strings.Split(err.Error(), "\n"), 3)
}

func TestBadFiles(t *testing.T) {
	multiplying := "a: &a [x]\n"
	for c := 'b'; c <= 'j'; c++ {
		multiplying += string(c) + strings.Repeat("_", 1000) + ": &" + string(c) + " [" + strings.Repeat("*"+string(c-1)+",", 9) + "]\n"
	}
	for _, c := range []struct{ name, text, want string }{
		{"a.yml", "a:\n\tb: 1", "line 2"},
		{"a.yml", "myconf.handler.retry-count=1", `expected lines of the form "key: value"`},
		{"a.yml", "myconf:\n  handler:\n    retry-count:1", "myconf.handler: unknown key"},
		{"a.yml", "myconf: {a: 1}\nmyconf: {b: 1}", ":2: myconf: the key appears twice"},
		{"a.yml", "myconf.handler.enable:\n  [A]: no", "needs quotes"},
		{"a.yml", "a: {<<: 1}", "map merge requires map"},
		{"a.yml", "a: &a {b: *a}", "too deeply nested"},
		{"a.yml", "a: &a {<<: *a}", "contains itself"},
		{"a.yml", "a: 1\nb:\n\tc: 1", "line 3 has a tab"},
		{"a.yml", "a:\n  b: 1\n\tc: 1", "line 3 has a tab"},
		{"a.yml", "a: 1\nb: @version@", "line 2 has a Maven @token@"},
		{"a.yml", "a:\n  - @version@", "line 2 has a Maven @token@"},
		{"a.yml", "a:\u00a01\nb: 2", "line 1 has a no-break space"},
		{"a.yml", "a:\u00a01", "line 1 has a no-break space"},
		{"a.yml", "myconf:\n\u00a0\u00a0handler.retry-count: 1", ":2: the line is indented with a no-break space"},
		{"a.yml", "spring.config.activate:\n  on-profile:\u00a0prod", ":2: there is a no-break space"},
		{"a.yml", "spring.config.activate.on-profile: !prod", "YAML takes !prod for a tag"},
		{"a.yml", multiplying, "too large"},
		{"a.yml", strings.Repeat("#", 1<<20+1), "larger than the limit of 1 MiB"},
		{"a.properties", "a=1\nb=\\u12", "Line 2: invalid unicode literal"},
		{"a.properties", "a\x00=\x001\x00", "save it as UTF-8"},
		{"a.toml", "", "must end in .yml, .yaml or .properties"},
	} {
		path := save(t, c.name, c.text)
		_, err := config.Load(prefix, path)
		assert.ErrorContains(t, err, path)
		assert.ErrorContains(t, err, c.want)
	}
	load(t, yml(t, strings.Repeat("#", 1<<20)))

	_, err := config.Load(prefix, "absent.yml")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = config.Load(prefix, "optional:"+yml(t, "["))
	assert.ErrorContains(t, err, "app.yml")
	_, err = config.Load("")
	assert.ErrorContains(t, err, "the prefix must be a key")
}
