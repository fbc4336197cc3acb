package config_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handler"
	"github.com/sluice/sluice/handler/config"
)

// files holds the given texts, in which ~ stands for the key of the retry count.
type files map[string]string

func (f files) inMemory() fs.FS {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(text, "~", prefix+".retry-count: "))}
	}
	return fsys
}

func (f files) onDisk(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, f.inMemory()))
	return folder + "/"
}

// The orders are those of Spring Boot 3.5.6.
func TestAFolderIsReadByActiveProfile(t *testing.T) {
	const base, a, b = "application.yml", "application-a.yml", "application-b.properties"
	for name, c := range map[string]struct {
		active string
		files  files
	}{
		"an inactive profile":           {"b", files{base: "~1", a: "~2"}},
		"an active profile":             {"a", files{base: "~2", a: "~1"}},
		"no base file":                  {"a", files{a: "~1"}},
		"the default profile":           {"", files{"application.properties": "~2", "application-default.yml": "~1"}},
		"the last profile":              {"b,a,b", files{a: "~1", b: "~2"}},
		"active over included":          {"a", files{base: "spring.profiles.include: b", a: "~1", b: "~2"}},
		"an earlier include":            {"", files{base: "spring.profiles.include: a\n---\nspring.profiles.include: b", a: "~1", b: "~2"}},
		"a group's member":              {"a", files{base: "spring.profiles.group.a: b", a: "~2", b: "~1"}},
		"a profile after a group":       {"g,a", files{base: "spring.profiles.group.g: b", a: "~1", b: "~2"}},
		"a file over a document":        {"a,b", files{base: "spring.config.activate.on-profile: b\n~2", a: "~1"}},
		"a condition in a profile file": {"a", files{a: "~1\n---\nspring.config.activate.on-profile: b\n~2"}},
		"properties over yml":           {"", files{base: "~2", "application.properties": "~1"}},
		"yml over yaml":                 {"", files{base: "~1", "application.yaml": "~2"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("SPRING_PROFILES_ACTIVE", c.active)
			assert.Equal(t, 1, load(t, c.files.onDisk(t)).RetryCount)

			p, err := config.Defaults(c.files.inMemory(), "./").Load(prefix)
			require.NoError(t, err)
			assert.Equal(t, 1, p.RetryCount)
		})
	}
}

func TestWhichPathsOverrideAProfilesFile(t *testing.T) {
	first := files{"application-a.yml": "~2"}
	second := files{"application.yml": "~1\nspring.profiles.active: a"}.onDisk(t)
	assert.Equal(t, 2, load(t, first.onDisk(t), second).RetryCount, "not a later folder")
	assert.Equal(t, 1, load(t, first.onDisk(t), second+"application.yml").RetryCount, "a later file")

	p, err := config.Defaults(first.inMemory(), "./").Load(prefix, second)
	require.NoError(t, err)
	assert.Equal(t, 1, p.RetryCount, "any path after the defaults")

	named := files{"local.yml": "~1\nspring.profiles.active: a", "local-a.yml": "~2"}.onDisk(t)
	assert.Equal(t, 1, load(t, named+"local.yml").RetryCount, "a file that is named is read alone")
}

func TestBadFolders(t *testing.T) {
	empty := files{}.onDisk(t)
	assert.Equal(t, handler.DefaultProperties(), load(t, empty, "optional:"+empty+"absent/"))
	_, err := config.Load(prefix, empty+"absent/")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = config.Load(prefix, strings.TrimSuffix(empty, "/"))
	assert.ErrorContains(t, err, "or in / for a folder")

	t.Setenv("SPRING_PROFILES_ACTIVE", "a")
	for want, f := range map[string]files{
		"application-a.yml:1: myconf.handler.retry-count: ":                        {"application-a.yml": "~x"},
		"spring.profiles.include: a profile's own file cannot choose the profiles": {"application-a.yml": "spring.profiles.include: b"},
		`"/../b" cannot be a profile's name`:                                       {"application.yml": "spring.profiles.include: /../b"},
	} {
		_, err = config.Load(prefix, "optional:"+f.onDisk(t))
		assert.ErrorContains(t, err, want)
	}
}
