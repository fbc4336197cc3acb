package config_test

import (
	"database/sql"
	"embed"
	"fmt"
	"log"
	"os"

	"github.com/sluice/sluice/handler/config"
)

func ExampleLoad() {
	properties, err := config.Load("myconf.handler", "testdata/config/")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(properties.DebounceTime, properties.RetryCount, properties.Enable)
	// Output: 500ms 5 map[OrderHandler:false]
}

// With the profile prod active, the folder's application-prod.yml overrides its application.yml.
func ExampleLoad_profile() {
	os.Setenv("SPRING_PROFILES_ACTIVE", "prod")
	defer os.Unsetenv("SPRING_PROFILES_ACTIVE")

	properties, err := config.Load("myconf.handler", "testdata/config/")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(properties.DebounceTime, properties.RetryCount)
	// Output: 500ms 10
}

//go:embed testdata/config
var embedded embed.FS

func ExampleDefaults() {
	loader := config.Defaults(embedded, "testdata/config/")
	properties, err := loader.Load("myconf.handler", "optional:local.properties")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(properties.DebounceTime)
	// Output: 500ms
}

func ExampleLoadRouter() {
	type Orders struct{ DB *sql.DB }

	router, err := config.LoadRouter("myconf.threads", "testdata/application.yml")
	if err != nil {
		log.Fatal(err)
	}
	choice, err := router.Explain(&Orders{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(choice)
	// Output: runs on the scheduler for database/sql.DB, found at Orders.DB
}
