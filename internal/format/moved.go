package format

import (
	"io"

	"sublet/internal/engine"
	"sublet/internal/format/fileio"
	"sublet/internal/format/ical"
	"sublet/internal/format/joblog"
	"sublet/internal/format/loadlog"
	"sublet/internal/format/presence"
	"sublet/internal/format/requestlog"
	"sublet/internal/format/table"
)

type Input = File
type Source = fileio.Source

var Write = fileio.Write
var ReadWord = fileio.ReadWord

type Options = table.Options
type Summary = table.Summary
type DateOrder = table.DateOrder
type DecimalMark = table.DecimalMark
type RepeatedHour = table.RepeatedHour

const DayFirst = table.DayFirst
const MonthFirst = table.MonthFirst
const Earlier = table.Earlier
const Later = table.Later
const DecimalComma = table.DecimalComma
const DecimalPoint = table.DecimalPoint

var AsText = table.AsText
var CheckName = table.CheckName
var ParseTime = table.ParseTime

type SpanFile = presence.SpanFile

const EveryMachine = presence.EveryMachine

var WriteSpans = presence.WriteSpans

const CondorCommand = joblog.CondorCommand

var ReadSWF = joblog.ReadSWF
var WriteSWF = joblog.WriteSWF
var WritePredictions = joblog.WritePredictions

const AsMarked = ical.AsMarked
const LikelyAway = ical.LikelyAway
const SurelyPresent = ical.SurelyPresent

type Meaning = ical.Meaning

var ReadCalendar = ical.Read
var ReadImageReservations = requestlog.ReadImageReservations
var ReadLoadTimes = requestlog.ReadLoadTimes
var ReadMachineStates = requestlog.ReadMachineStates
var WriteRequests = requestlog.Write
var WritePreloadEvents = requestlog.WriteEvents
var ReadLoads = loadlog.ReadLoads
var ReadRuns = loadlog.ReadRuns
var ReadSpecs = loadlog.ReadSpecs

type RunFile = loadlog.RunFile
type Spec = loadlog.Spec
type HostList = engine.HostList

func Read[T any](path string, stdin io.Reader, parse func(Source) (T, error)) (T, error) {
	return fileio.Read(path, stdin, parse)
}
func ReadJSON[T any](source Source) (T, error) { return fileio.ReadJSON[T](source) }
