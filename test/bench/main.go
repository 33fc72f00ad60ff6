// Command bench times whole pullgate processes beside git doing the same job,
// in turns and over a real OpenSSH server on loopback, and prints the tables of
// docs/performance.md. Run it from the module:
//
//	go run ./test/bench [-rows idle,commit] [-n 5]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"syscall"
)

type row struct {
	name string
	run  func(*bench)
}

func rows() []row {
	return []row{
		{"idle", (*bench).idle}, {"commit", (*bench).commit}, {"first", (*bench).first}, {"export", (*bench).export},
		{"big", (*bench).big}, {"aged", (*bench).aged}, {"diff", (*bench).diff}, {"scale", (*bench).scale},
		{"scoped", (*bench).scoped}, {"growth", (*bench).growth}, {"fleet", (*bench).fleet}, {"sync", (*bench).sync},
		{"tags", (*bench).tags}, {"wide", (*bench).wide}, {"mixed", (*bench).firstMixed}, {"both", (*bench).both},
		{"plan", (*bench).plan}, {"health", (*bench).health}, {"batch", (*bench).batch}, {"line", (*bench).line},
		{"templates", (*bench).templates}, {"dropins", (*bench).dropIns},
		{"lead", (*bench).question}, {"behind", (*bench).behind}, {"history", (*bench).events},
		{"service", (*bench).service}, {"rehearsal", (*bench).rehearsal},
		{"listener", (*bench).listener}, {"size", (*bench).size},
	}
}

func main() {
	var names []string
	for _, r := range rows() {
		names = append(names, r.name)
	}
	pick := flag.String("rows", strings.Join(names, ","), "the rows to measure, in this order")
	rounds := flag.Int("n", 5, "rounds for a slow row; a quick one gets three times as many")
	parent := flag.String("dir", "", "work below `DIR` instead of the temporary directory")
	keep := flag.Bool("keep", false, "keep the repos and stores, for profiling")
	repos := flag.String("repos", "", "keep the generated repos in `DIR`, and use those that are there")
	binary := flag.String("bin", "", "time the pullgate at `PATH`, such as an earlier release")
	flag.Parse()
	picked := strings.Split(*pick, ",")
	if flag.NArg() > 0 || *rounds < 1 || slices.ContainsFunc(picked, func(name string) bool { return !slices.Contains(names, name) }) {
		flag.Usage()
		os.Exit(2)
	}

	syscall.Umask(0o022)
	dir := must(os.MkdirTemp(*parent, "pullgate-bench-"))
	if log.Print("working in ", dir); !*keep {
		defer os.RemoveAll(dir)
	}
	b := newBench(dir, *repos, *binary, *rounds)
	defer b.server.Close()
	var failed []string
	for _, name := range picked {
		if log.Print(name); !b.try(rows()[slices.Index(names, name)]) {
			failed = append(failed, name)
		}
	}
	fmt.Print(b.report())
	if failed != nil {
		log.Panic("these rows failed: ", failed)
	}
}

// try keeps a row that fails from costing the others their figures.
func (b *bench) try(r row) (ok bool) {
	defer func() {
		if why := recover(); why != nil {
			log.Printf("%s failed: %v", r.name, why)
		}
	}()
	r.run(b)
	return true
}

// check and must panic, so that the deferred clean-up runs.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
