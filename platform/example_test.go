package platform_test

import (
	"fmt"
	"log"

	"github.com/linkscan/linkscan/platform"
)

func ExampleCursor() {
	root, err := platform.OpenRoot(platform.OS(), "..")
	if err != nil {
		log.Fatal(err)
	}
	defer root.Close()
	cursor := platform.NewCursor(root)
	defer cursor.Close()

	info, _ := cursor.Lstat("platform/dir.go")
	fmt.Println(info.Kind)
	_, err = cursor.Lstat("../outside")
	fmt.Println(err)
	// Output:
	// file
	// open ..: not a single file name
}
