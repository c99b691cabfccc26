package agent

// SensorNews has been renamed.
type SensorNews = SensorEvent
