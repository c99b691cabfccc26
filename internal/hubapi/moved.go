package hubapi

// Shelf is the old name of LoaderStatus.
type Shelf = LoaderStatus
