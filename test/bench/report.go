package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"
)

func millis(d time.Duration) string {
	return fmt.Sprint(d.Round(time.Millisecond).Milliseconds(), " ms")
}
func megabytes(bytes int64) string   { return fmt.Sprintf("%.1f MB", float64(bytes)/mb) }
func cells(columns ...string) string { return "| " + strings.Join(columns, " | ") + " |\n" }

// against marks a figure that misses its target.
func against(figure, target string, met bool) string {
	if met {
		return figure + " (" + target + ")"
	}
	return "**" + figure + " (" + target + ", missed)**"
}

// compare adds a row to the first table. A target of zero is none.
func (b *bench) compare(work, beside string, ours, theirs sample, maxRatio float64, maxPeak int64) {
	times := float64(ours.wall) / float64(theirs.wall)
	ratio, peak := fmt.Sprintf("%.2f×", times), megabytes(ours.peak)
	if maxRatio > 0 {
		ratio = against(ratio, fmt.Sprintf("%g×", maxRatio), times <= maxRatio)
	}
	if maxPeak > 0 {
		peak = against(peak, fmt.Sprint(maxPeak/mb, " MB"), ours.peak <= maxPeak)
	}
	row := cells(work, millis(ours.wall), beside, millis(theirs.wall), ratio, peak, megabytes(theirs.peak))
	if log.Print(row); ours.cpu > 0 {
		log.Printf("CPU time of the client: %s beside %s", millis(ours.cpu), millis(theirs.cpu))
	}
	b.compared = append(b.compared, row)
}

// figure adds a row to the second table.
func (b *bench) figure(what, value, target string, met bool) {
	if !met {
		value = "**" + value + ", missed**"
	}
	log.Print(cells(what, value, target))
	b.single = append(b.single, cells(what, value, target))
}

func (b *bench) report() (text string) {
	table := func(rows []string, columns ...string) {
		if len(rows) > 0 {
			text += cells(columns...) + strings.Repeat("|---", len(columns)) + "|\n" + strings.Join(rows, "") + "\n"
		}
	}
	table(b.compared, "work", "time", "beside", "its time", "ratio (at most)", "peak memory (at most)", "its peak")
	table(b.single, "figure", "measured", "at most")
	cpu := runtime.GOARCH
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(must(os.ReadFile("/proc/cpuinfo"))); model != nil {
		cpu = string(model[1])
	}
	return text + fmt.Sprintf("Measured on %d cores of %s, on %s, with %s, %s and %s.\n", runtime.NumCPU(), cpu,
		b.sh(b.dir, "df --output=fstype . | tail -n 1"), runtime.Version(), b.sh(b.dir, "git --version"), b.sh(b.dir, "ssh -V 2>&1 | cut -d ' ' -f 1"))
}
