package joblog

import (
	"encoding/csv"
	"io"
	"strconv"
	"time"

	"sublet/internal/model/jobtime"
	"sublet/internal/model/workload"
)

// WritePredictions writes a row of CSV for each job, in the order given. With
// marked, a fifth column says which predictions are uncertain.
func WritePredictions(w io.Writer, jobs []workload.Job, predictions []jobtime.Prediction, marked bool) error {
	out, columns := csv.NewWriter(w), 4
	if marked {
		columns++
	}
	seconds := func(d time.Duration) string { return strconv.FormatFloat(float64(d.Milliseconds())/1e3, 'f', -1, 64) }
	// The writer keeps its first error.
	_ = out.Write([]string{"job", "predicted_s", "low_s", "high_s", "uncertain"}[:columns])
	for i, p := range predictions {
		row := []string{strconv.Itoa(jobs[i].Number), seconds(p.Run), seconds(p.Low), seconds(p.High), strconv.FormatBool(p.Uncertain)}
		_ = out.Write(row[:columns])
	}
	out.Flush()
	return out.Error()
}
