//go:build linux

package main

// The peers' flat lists of what linkscan finds.
const (
	anyLink   = " . ( -type l -o -type f -links +1 )"
	hardLinks = " . -type f -links +1"
	symlinks  = " . -type l"
)

func (b *bench) scan() {
	source := b.sourceTree()
	pnpm := b.pnpmTree()
	b.race("start-up", b.folder("empty"), 10*b.runs,
		&runner{command: "linkscan"},
		&runner{name: "an empty Go program", command: "empty", goal: 0.4})
	b.race("scan, source", source, b.runs,
		&runner{command: "linkscan"},
		&runner{name: "find", command: "find" + anyLink, goal: 2.2},
		&runner{name: "bfs", command: "bfs" + anyLink, goal: 1.25},
		&runner{name: "floor", command: "floor", goal: 0.91})

	const groupAndResolve = `bfs . -type l -fprint0 $W/links -o -type f -links +1 -printf '%D:%i %n %p\n' | sort
		xargs -0r realpath -m < $W/links`
	b.race("scan, pnpm", pnpm, b.runs,
		&runner{command: "linkscan"},
		&runner{name: "find", command: "find" + anyLink, goal: 2},
		&runner{name: "bfs", command: "bfs" + anyLink, goal: 1},
		&runner{name: "bfs, sort and realpath", command: groupAndResolve, goal: 2})
	for _, form := range []struct {
		work, command string
		goal          float64
	}{
		{"--hardlinks, pnpm", "linkscan --hardlinks", 1.1},
		{"--hardlinks, pnpm, --json", "linkscan --hardlinks --json", 1},
		{"--hardlinks, pnpm, -0", "linkscan --hardlinks -0", 1},
		{"--hardlinks, pnpm, Go API", "api hardlinks", 1},
	} {
		b.race(form.work, pnpm, b.runs,
			&runner{command: form.command},
			&runner{name: "bfs", command: "bfs" + hardLinks, goal: form.goal},
			&runner{name: "floor", command: "floor"})
	}
	b.scanSymlinks("--symlinks, source", source)
	b.scanSymlinks("--symlinks, pnpm", pnpm)

	// The file's other name is in pnpm's store, so the search cannot end early.
	file := b.sh(pnpm, `find ./node_modules -type f -links +1 -regex '[-+@./_a-zA-Z0-9]*' -print -quit`)
	b.race("names, pnpm", pnpm, b.runs,
		&runner{command: "linkscan names --in . " + file},
		&runner{name: "bfs -samefile", command: "bfs . -samefile " + file, goal: 3})
}

func (b *bench) scanSymlinks(work, dir string) {
	b.race(work, dir, b.runs,
		&runner{command: "linkscan --symlinks"},
		&runner{name: "find", command: "find" + symlinks, goal: 2.5},
		&runner{name: "bfs", command: "bfs" + symlinks, goal: 1.1},
		&runner{name: "fd", command: "fd -u -t l"})
}

func (b *bench) cold() {
	// The program itself is read back in, so that only the tree is cold.
	const drop = "sync; echo 3 > /proc/sys/vm/drop_caches; "
	b.race("scan, source, cold", b.sourceTree(), 2+b.slowRuns,
		&runner{command: "linkscan", before: drop + "linkscan --version"},
		&runner{name: "find", command: "find" + anyLink, before: drop + "find --version", goal: 2},
		&runner{name: "bfs", command: "bfs" + anyLink, before: drop + "bfs --version", goal: 1.25},
		&runner{name: "floor", command: "floor", before: drop + "cat $W/bin/floor"})
}

func (b *bench) claude() {
	dir := b.folder("conversation")
	transcript := b.makeTranscript(dir, b.scaled(200<<20))
	b.race("audit claude, 200 MB", dir, b.slowRuns,
		&runner{command: "linkscan audit claude"},
		&runner{name: "jq", command: `jq -c 'select(.type | startswith("file-history"))' ` + transcript, goal: 5})
}
