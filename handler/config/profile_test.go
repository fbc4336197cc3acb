package config_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/config"
)

func TestProfiles(t *testing.T) {
	const on = "spring.config.activate.on-profile: "
	for _, c := range []struct {
		env, base, condition string
		applies              bool
	}{
		{"", "", on + "prod", false},
		{"", "", on + "default", true},
		{"", "", on + "'!prod'", true},
		{"", "", "spring.profiles: prod", false},
		{"", "spring.profiles.default: prod", on + "prod", true},
		{"", "spring.profiles.active: prod", "spring.profiles: prod", true},
		{"", "spring.profiles.active: prod", on + "default", false},
		{"", "spring.profiles.active: ${UNSET:prod}", on + "[dev, prod]", true},
		{"", "spring.profiles.active: [prod, eu-west]", on + "prod & (eu-west | us)", true},
		{"", "spring.profiles.active: prod, eu-west", on + "prod & !eu-west", false},
		{"", "spring.profiles: {active: a, include: prod}", on + "dev, prod", true},
		{"", "spring.profiles: {active: a, group: {a: [b], b: 'a,prod'}}", on + "prod", true},
		{"SPRING_PROFILES_ACTIVE=prod", "", on + "prod", true},
		{"SPRING_PROFILES_ACTIVE=dev", "spring.profiles.active: prod", on + "prod", false},
		{"SPRING_PROFILES_ACTIVE=prod", "", on + "${WHICH:prod}", true},
		{"SPRING_PROFILES_ACTIVE=prod WHICH=dev", "", on + "${WHICH:prod}", false},
		{"SPRING_PROFILES_ACTIVE=prod", "which: prod", on + "${which:dev}", true},
		{"SPRING_PROFILES_ACTIVE=prod", "", on + "${which:dev}\nwhich: prod", true},
		{"SPRING_PROFILES_ACTIVE=prod", "which: prod", on + "${WHICH}", false},
		{"SPRING_PROFILES_ACTIVE=prod", "", on + "${WHICH} | ${OTHER:prod}", true},
		{"SPRING_PROFILES_ACTIVE=prod", "", on + "${WHICH:}", true},
		{"SPRING_PROFILES_ACTIVE=prod WHICH=!prod", "", on + "'!${WHICH}'", true},
		{"SPRING_PROFILES_ACTIVE=prod,eu", "", on + "|\n  prod &\n  eu", true},
	} {
		t.Run(c.env+c.base+" "+c.condition, func(t *testing.T) {
			setenv(t, c.env)
			p := load(t, yml(t, c.base+"\n---\nmyconf.handler.retry-count: 9\n"+c.condition))
			assert.Equal(t, c.applies, p.RetryCount == 9)
		})
	}
}

func TestDocumentsInAPropertiesFile(t *testing.T) {
	const prod = "spring.config.activate.on-profile=prod\n~retry-count=2"
	for separator, want := range map[string]int{
		"#---": 1, "!---": 1, "#--- ": 1,
		// These are comments, so the condition covers the whole file.
		"#----": 3, " #---": 3, "# title\n#---": 3, "#---\n# title": 3,
	} {
		assert.Equal(t, want, load(t, props(t, "~retry-count=1\n"+separator+"\n"+prod)).RetryCount, separator)
	}
}

func TestConditionsThatCannotBeDecided(t *testing.T) {
	const cloud = "spring.config.activate.on-cloud-platform: kubernetes\n"
	for text, want := range map[string]string{
		cloud + "myconf.handler.retry-count: 1":  "on-cloud-platform: cloud platforms are not detected",
		"spring.config.activate.on-profile: a &": `on-profile: "a &" is not a profile expression`,
		"spring.profiles.active: ${UNSET}":       "spring.profiles.active: ${UNSET} is not set",
	} {
		_, err := config.Load(prefix, yml(t, text))
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, handler.DefaultProperties(), load(t, yml(t, cloud+"server.port: 80")))
}

func TestAProfilesNameMustBePossible(t *testing.T) {
	for _, name := range []string{"dev # or prod", `"prod"`, "'prod'", "@env@", "dev prod", "[a]", "-a"} {
		for _, key := range []string{"active", "include", "default", "group.default"} {
			_, err := config.Load(prefix, props(t, "spring.profiles."+key+"="+name))
			assert.ErrorContains(t, err, fmt.Sprintf("%s: %q cannot be a profile's name", key, name))
		}
	}
	load(t, props(t, "spring.profiles.active=a, é_1.b+c@d-e,"))
	load(t, props(t, "spring.profiles.active=_a\nspring.profiles.validate=false"))
}

func TestAConditionalDocumentCannotChooseProfiles(t *testing.T) {
	const inProd = "spring.profiles.active: prod\n---\nspring.config.activate.on-profile: prod\nspring.profiles."
	for _, choice := range []string{"include: eu", "group.prod: [eu]", "active: eu"} {
		_, err := config.Load(prefix, yml(t, inProd+choice))
		assert.ErrorContains(t, err, "cannot choose the profiles", choice)
	}
	load(t, yml(t, inProd+"active: prod")) // This changes nothing, so nothing is lost.
}

func TestTheNumberOfProfilesIsLimited(t *testing.T) {
	chain := "spring.profiles.active: p0\n"
	for i := range 99 {
		chain += fmt.Sprintf("spring.profiles.group.p%d: p%d\n", i, i+1)
	}
	load(t, yml(t, chain))
	_, err := config.Load(prefix, yml(t, chain+"spring.profiles.group.p99: p100"))
	assert.ErrorContains(t, err, "more than 100 profiles are active")
}
