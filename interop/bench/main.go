// Bench measures Parley beside a2a-go, a2a-js and a floor of bare net/http.
//
// For each row and server it starts a fresh process, warms it up, drives it from a fixed number of
// connections, checks every reply, and reads the process's CPU time and memory from the system.
//
//	go run ./bench                                      everything
//	go run ./bench -list                                the rows, and the servers of each
//	go run ./bench -rows 'send-jsonrpc$' -servers 'a2a-go|memory' -duration 5s -cpuprofile /tmp/prof
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"time"
)

type options struct {
	rows, servers   *regexp.Regexp
	duration        time.Duration
	scale           float64
	postgres        string
	dir, profiles   string
	markdown, chart string
	list            bool
}

func main() {
	var err error
	if role := os.Getenv(roleVariable); role != "" {
		err = serveChild(role)
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		err = run(ctx, parseFlags(os.Args[1:]), os.Stdout)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags(args []string) options {
	o := options{rows: regexp.MustCompile(""), servers: regexp.MustCompile("")}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.TextVar(o.rows, "rows", o.rows, "run the rows whose names match this `regexp`")
	flags.TextVar(o.servers, "servers", o.servers, "run the servers whose names match this `regexp`; the floor needs Parley too")
	flags.DurationVar(&o.duration, "duration", time.Second, "how long each server is measured on each row")
	flags.Float64Var(&o.scale, "scale", 1, "multiplies the numbers of stored tasks, subscribers and chunks in long streams")
	flags.StringVar(&o.postgres, "postgres", "", "`URL` of a scratch PostgreSQL database, which keeps the tasks made")
	flags.StringVar(&o.dir, "dir", "", "`folder` for SQLite's files, on the disk to measure (default: the system's for temporary files)")
	flags.StringVar(&o.profiles, "cpuprofile", "", "write Parley's CPU profiles, as ROW.SERVER.prof, in this `folder`")
	flags.StringVar(&o.markdown, "markdown", "", "write the tables to this `file`")
	flags.StringVar(&o.chart, "svg", "", "write the chart to this `file`")
	flags.BoolVar(&o.list, "list", false, "list the rows and their servers")
	_ = flags.Parse(args) // It exits on an error.
	return o
}

// run fails if Parley gave a wrong reply. A missed goal, or a peer's wrong reply, is only reported.
func run(ctx context.Context, o options, out io.Writer) error {
	if o.list {
		for _, row := range rows {
			fmt.Fprintf(out, "%-22s %s\n%-22s %s\n", row.name, row.title, "", strings.Join(row.servers, " "))
		}
		return nil
	}
	report, err := newReport(o)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s\n\n%s", report.machine, detailHeader)
	var failures []error
	for _, row := range rows {
		var recorded tape
		for _, server := range servers {
			if !o.selects(row, server, &recorded) {
				continue
			}
			result := runTrial(ctx, o, row, server, &recorded)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if result.err != nil && !server.peer {
				failures = append(failures, fmt.Errorf("%s on %s: %w", row.name, server.name, result.err))
			}
			report.results = append(report.results, result)
			fmt.Fprint(out, report.detail(result))
		}
	}
	if len(report.results) == 0 {
		return errors.New("no row and server match: see -list")
	}
	fmt.Fprintf(out, "\n%s", report.goalTable())
	return errors.Join(append(failures, report.save(o))...)
}
