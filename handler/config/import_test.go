package config_test

import (
	"bytes"
	"io/fs"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler/config"
)

const imports = "spring.config.import: "

// In each case Spring Boot 3.5.6 gives 1, with the profile "a" active.
func TestImports(t *testing.T) {
	const base, active = "application.yml", "spring.profiles.active: a\n"
	const inA, inB = "\n---\nspring.config.activate.on-profile: a\n", "\n---\nspring.config.activate.on-profile: b\n"
	for name, f := range map[string]files{
		"over the importer":          {base: imports + "x.yml\n~2", "x.yml": "~1"},
		"under a later document":     {base: imports + "x.yml\n---\n~1", "x.yml": "~2"},
		"the last of a list":         {base: imports + "[y.yml, x.properties]", "x.properties": "~1", "y.yml": "~2"},
		"the last after a comma":     {base: imports + "y.yml, x.yml, optional:z.yml", "x.yml": "~1", "y.yml": "~2"},
		"beside the importer":        {base: imports + "d/x.yml", "d/x.yml": imports + "y.yml", "d/y.yml": "~1", "y.yml": "~2"},
		"on the class path":          {base: imports + "d/x.yml", "d/x.yml": imports + "classpath:/y.yml", "d/y.yml": "~2", "y.yml": "~1"},
		"a folder":                   {base: active + imports + "d/", "d/application.yml": "~2", "d/application-a.yml": "~1"},
		"a hint":                     {base: imports + "optional:.env[.properties]\n~${RETRIES:2}", ".env": "RETRIES=1"},
		"a placeholder":              {base: active + imports + "${spring.profiles.active}.yml", "a.yml": "~1"},
		"an unset placeholder":       {base: imports + "optional:${UNSET}/x.yml\n~1"},
		"a cycle":                    {base: imports + "x.yml\n~2", "x.yml": imports + base + "\n~1"},
		"a file imported twice":      {base: imports + "x.yml, y.yml", "x.yml": "~2", "y.yml": imports + "x.yml\n~1"},
		"choosing the profiles":      {base: imports + "x.yml", "x.yml": active, "application-a.yml": "~1"},
		"under a profile's file":     {base: active + imports + "x.yml", "x.yml": "~2", "application-a.yml": "~1"},
		"with a file for a profile":  {base: active + imports + "x.yml", "x.yml": "", "x-a.yml": "~1", "application-a.yml": "~2"},
		"from a profile's file":      {base: active, "application-a.yml": imports + "x.yml\n~2", "x.yml": "~1"},
		"again from a profile's one": {base: active + imports + "x.yml", "application-a.yml": imports + "x.yml\n~1", "x.yml": "~2"},
		"two from a profile's file":  {base: active, "application-a.yml": imports + "x.yml, y.yml", "x.yml": "", "x-a.yml": "~2", "y.yml": "~1"},
		"under a condition":          {base: active + inA + imports + "x.yml" + inB + imports + "absent.yml", "x.yml": "~1"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, 1, load(t, f.onDisk(t)).RetryCount)

			p, err := config.Defaults(f.inMemory(), "./").Load(prefix)
			require.NoError(t, err)
			assert.Equal(t, 1, p.RetryCount)
		})
	}
}

func TestTheClassPathIsAboveAFolderNamedConfig(t *testing.T) {
	f := files{"config/application.yml": imports + "classpath:x.yml", "x.yml": "~1", "config/x.yml": "~2"}
	assert.Equal(t, 1, load(t, f.onDisk(t)+"config/").RetryCount)
}

func TestFileMeansTheWorkingDirectory(t *testing.T) {
	t.Chdir(files{"x.yml": "~1"}.onDisk(t))
	assert.Equal(t, 1, load(t, "optional:file:./x.yml").RetryCount)

	embedded := files{"application.yml": imports + "optional:file:./x.yml", "x.yml": "~2"}
	p, err := config.Defaults(embedded.inMemory(), "./").Load(prefix)
	require.NoError(t, err)
	assert.Equal(t, 1, p.RetryCount)
}

func TestTheEnvironmentImportsOverEveryPath(t *testing.T) {
	t.Setenv("SPRING_CONFIG_IMPORT", "file:"+props(t, "~retry-count=1"))
	assert.Equal(t, 1, load(t, props(t, "~retry-count=2")).RetryCount)
}

func TestSourcesThatCannotBeReadAreRefused(t *testing.T) {
	_, err := config.Load(prefix, yml(t, imports+"absent.yml"))
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, "app.yml:1: spring.config.import: ")

	for _, name := range []string{
		"configserver:http://config", "optional:configtree:" + t.TempDir() + "/", "optional:config/*/", "optional:a.yml;b.yml",
	} {
		_, err = config.Load(prefix, yml(t, imports+name))
		assert.ErrorContains(t, err, "is not the path of one local file or folder", name)
	}
	_, err = config.Load(prefix, "optional:classpath:/")
	assert.ErrorContains(t, err, "is not the path of one local file or folder")

	for _, name := range []string{"SPRING_CONFIG_NAME", "SPRING_CONFIG_LOCATION", "SPRING_CONFIG_ADDITIONALLOCATION", "SPRING_CONFIG_ADDITIONAL_LOCATION"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "x")
			_, err := config.Load(prefix)
			assert.ErrorContains(t, err, name+": this is not followed")
		})
	}
}

func TestAnOptionalImportThatSpringBootSkipsIsLogged(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	for _, name := range []string{"configserver:http://user:secret@config", "configtree:/absent/", "file:.env"} {
		var log bytes.Buffer
		slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
		load(t, yml(t, imports+"optional:"+name))
		assert.Equal(t, 1, bytes.Count(log.Bytes(), []byte("app.yml:1: spring.config.import")), name)
		assert.NotContains(t, log.String(), "secret")
	}
}
