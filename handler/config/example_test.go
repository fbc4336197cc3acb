package config_test

import (
	"database/sql"
	"embed"
	"fmt"
	"log"

	"github.com/sluice/sluice/handler/config"
)

func ExampleLoad() {
	properties, err := config.Load("myconf.handler", "testdata/application.yml")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(properties.DebounceTime, properties.RetryCount, properties.Enable)
	// Output: 1.5s 7 map[OrderHandler:true billing/Zoë:false]
}

//go:embed testdata/application.yml
var embedded embed.FS

func ExampleDefaults() {
	loader := config.Defaults(embedded, "testdata/application.yml")
	properties, err := loader.Load("myconf.handler", "optional:local.properties")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(properties.BufferSize)
	// Output: 5000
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
