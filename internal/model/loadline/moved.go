// Package loadline forwards to where its names have moved.
package loadline

import (
	"sublet/internal/model/cpuload"
	"sublet/internal/study/loadforecast"
	"sublet/internal/study/loadline"
)

type Machine = cpuload.Machine
type Run = cpuload.Run
type Sample = cpuload.Sample
type Series = cpuload.Series
type Forecaster = loadforecast.Forecaster

const Blend = loadforecast.Blend

var NewSeries = cpuload.NewSeries
var LineOrMean = loadline.LineOrMean
var Points = loadline.Points
var ByLoad = loadline.ByLoad
var ByRatio = loadline.ByRatio
var Unseen = loadline.Unseen
