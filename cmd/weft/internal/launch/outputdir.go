package launch

import (
	"fmt"
	"os"
	"path/filepath"
)

// outputFiles returns the names of a rank's standard output and error in a [Spec.OutputDir].
func outputFiles(dir string, rank int) []string {
	base := filepath.Join(dir, fmt.Sprint(rank))
	return []string{base + ".out", base + ".err"}
}

// PrepareOutputDir makes a [Spec.OutputDir] with empty files for n ranks. So no rank starts unless
// all can be written, and a rank that never starts leaves nothing of an earlier job's.
func PrepareOutputDir(dir string, n int) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for rank := range n {
		for _, name := range outputFiles(dir, rank) {
			if err := os.WriteFile(name, nil, 0o666); err != nil {
				return err
			}
		}
	}
	return nil
}
