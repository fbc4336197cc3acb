package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/config"
)

// Unless a test says otherwise, what it expects is what Spring Boot 3.5.6 gives.

func TestWhichKeysAPlaceholderFinds(t *testing.T) {
	for _, c := range []struct {
		placeholder, key string
		found            bool
	}{
		{"BACKOFF", "backoff", false},
		{"backoff", "BACKOFF", true},
		{"app.max-tries", "app.maxTries", true},
		{"app.maxtries", "app.max-tries", true},
		{"app.maxTries", "app.maxTries", true},
		{"app.maxTries", "app.max-tries", false},
		{"app.max_tries", "app.max-tries", false},
		{"app.l.0", "app.l[0]", true},
		{"app.m[A]", "app.m[A]", true},
		{"app.m[A]", "app.m.a", false},
	} {
		retries := func(placeholder string) int {
			return load(t, props(t, c.key+"=4\n~retry-count="+placeholder)).RetryCount
		}
		assert.Equal(t, c.found, retries("${"+c.placeholder+":9}") == 4, c)
		assert.Equal(t, 4, retries("${"+c.placeholder+"}"), "with no default, where Spring may fail, any spelling will do: %v", c)
	}
	assert.Equal(t, 4, load(t, yml(t, "m: {'[A]': 4}\nmyconf.handler.retry-count: ${m[A]:9}")).RetryCount)
}

func TestWhichVariablesAPlaceholderFinds(t *testing.T) {
	for _, c := range []struct {
		placeholder, variables string
		want                   int
	}{
		{"app.deb:9", "app_deb=4", 4},
		{"app.deb:9", "App_Deb=4", 4},
		{"app.deb:9", "APP.DEB=4", 4},
		{"app.deb:9", "APP_DEB=4 app_deb=5", 4},
		{"app.max-tries:9", "app_max_tries=4", 4},
		{"app.max-tries:9", "APP_MAXTRIES=4 APP_MAX_TRIES=5", 4},
		{"app.maxTries:9", "APP_MAXTRIES=4", 4},
		{"app.maxTries:9", "APP_MAX_TRIES=4", 9},
		{"app.Max-Tries:9", "APP_MAXTRIES=4", 9},
		{"app.l[0]:9", "APP_L_0=4", 4},
		{"app_deb:9", "APP_DEB=4", 4},
		{"app_deb:9", "APP_DEB=5 app_deb=4", 4},
		{"appdeb:9", "APP_DEB=4", 9},
		{"APP_DEB:9", "app_deb=4", 9},
		{"app.Max-Tries", "APP_MAXTRIES=4", 4}, // Spring fails.
	} {
		t.Run(c.placeholder+" "+c.variables, func(t *testing.T) {
			setenv(t, c.variables)
			assert.Equal(t, c.want, load(t, props(t, "~retry-count=${"+c.placeholder+"}")).RetryCount)
		})
	}
}

func TestAKeyMayBeFilledByAVariableOfItsOwnName(t *testing.T) {
	const use = "\nmyconf.handler.retry-count: ${retries}"
	assert.Equal(t, 5, load(t, yml(t, "retries: ${RETRIES:5}"+use)).RetryCount)

	_, err := config.Load(prefix, yml(t, "retries: ${RETRIES}"+use))
	assert.ErrorContains(t, err, "${RETRIES} is not set")
	_, err = config.Load(prefix, yml(t, "retries: ${retries:5}"+use))
	assert.ErrorContains(t, err, "${retries} refers to itself")

	t.Setenv("RETRIES", "6")
	assert.Equal(t, 6, load(t, yml(t, "retries: ${RETRIES:5}"+use)).RetryCount)
}

func TestApplicationJSON(t *testing.T) {
	const file = "myconf.handler.max-pending: ${N:1}\n---\nspring.config.activate.on-profile: prod\nmyconf.handler.max-pending: 2"
	for _, c := range []struct {
		json, variables string
		want            int
	}{
		{``, "", 1},
		{`{}`, "", 1},
		{`{"myconf": {"handler": {"maxPending": 3000000}}}`, "MYCONF_HANDLER_MAXPENDING=9", 3_000_000},
		{"{\n\t\"myconf.handler.max-pending\"\n:\"${UNSET:3}\", \"other\": \"\\ud83d\\ude00\\/\", \"<<\": 1}", "", 3},
		{`{"myconf.handler.max-pending": null}`, "", 1},
		{`{"N": 3}`, "N=9", 3},
		{`{"spring": {"profiles": {"active": ["eu", "prod"]}}}`, "SPRING_PROFILES_ACTIVE=dev", 2},
	} {
		t.Run(c.json, func(t *testing.T) {
			setenv(t, c.variables)
			t.Setenv("SPRING_APPLICATION_JSON", c.json)
			assert.Equal(t, c.want, load(t, yml(t, file)).MaxPending)
		})
	}
}

func TestBadApplicationJSON(t *testing.T) {
	for json, want := range map[string]string{
		`{"a"`:                            "expected one JSON object: unexpected EOF",
		`a: 1`:                            "expected one JSON object: invalid character",
		`[1]`:                             "expected one JSON object: json: cannot unmarshal array",
		`{}}`:                             "expected one JSON object: more text follows",
		`{"myconf.handler.retries": 1}`:   "myconf.handler.retries: unknown key",
		`{"myconf.handler.queueCap": ""}`: `myconf.handler.queueCap: "" is not a whole number`,
	} {
		t.Setenv("SPRING_APPLICATION_JSON", json)
		_, err := config.Load(prefix)
		assert.ErrorContains(t, err, "environment variable SPRING_APPLICATION_JSON: "+want)
	}
}

func TestALaterSourceOverridesEverySpellingOfAHandlersName(t *testing.T) {
	t.Setenv("SPRING_PROFILES_ACTIVE", "prod")
	for _, c := range []struct {
		base, profile string
		want          map[string]bool
	}{
		{".OrderHandler", ".order-handler", map[string]bool{"OrderHandler": false, "order-handler": false}},
		{".a_b", ".a-b", map[string]bool{"a_b": false, "a-b": false}},
		{"[order]", ".Order", map[string]bool{"order": false, "Order": false}},
		{".a.b", ".a-b", map[string]bool{"a.b": true, "a-b": false}},
		{"[OrderHandler]", ".order-handler", map[string]bool{"OrderHandler": true, "order-handler": false}},
		{".OrderHandler", "[order-handler]", map[string]bool{"OrderHandler": true, "order-handler": false}},
	} {
		file := "~enable" + c.base + "=true\n#---\nspring.config.activate.on-profile=prod\n~enable" + c.profile + "=false"
		assert.Equal(t, c.want, load(t, props(t, file)).Enable, c)
	}
}

func TestTheVariablesOfAKubernetesServiceAreIgnored(t *testing.T) {
	for _, service := range []string{"MYCONF_HANDLER", "MYCONF_HANDLER_ADMIN"} {
		setenv(t, strings.ReplaceAll(`~_SERVICE_HOST=10.0.0.1 ~_SERVICE_PORT=80 ~_SERVICE_PORT_HTTP_ALT=80
			~_PORT=tcp://10.0.0.1:80 ~_PORT_80_TCP=tcp://10.0.0.1:80 ~_PORT_80_TCP_PROTO=tcp
			~_PORT_80_TCP_PORT=80 ~_PORT_53_UDP_ADDR=10.0.0.1`, "~", service))
	}
	assert.Equal(t, handler.DefaultProperties(), load(t))

	// Spring ignores these too, but they are more likely to be mistakes.
	setenv(t, "MYCONF_HANDLER_PORTION=1 MYCONF_HANDLER_SERVICE_NAME=a")
	_, err := config.Load(prefix, props(t, "~port=80"))
	for _, name := range []string{"MYCONF_HANDLER_PORTION", "MYCONF_HANDLER_SERVICE_NAME", "myconf.handler.port"} {
		assert.ErrorContains(t, err, name+": unknown key")
	}
}

// Spring has no such limit.
func TestExpansionIsLimitedOverTheWholeLoad(t *testing.T) {
	file := func(switches int) string {
		var text strings.Builder
		text.WriteString("big=true" + strings.Repeat(" ", 100_000) + "\n")
		for i := range switches {
			fmt.Fprintf(&text, "~enable.h%d=${big}\n", i)
		}
		return props(t, text.String())
	}
	assert.Len(t, load(t, file(40)).Enable, 40)
	_, err := config.Load(prefix, file(100))
	require.ErrorContains(t, err, "the placeholders expand to more than the limit of 4 MiB")

	_, err = config.Load(prefix, props(t, "~backoff=${${big}}\nbig="+strings.Repeat("x", 100_000)))
	require.Error(t, err)
	assert.Less(t, len(err.Error()), 1000, "an error quotes only the start of a name")
}
