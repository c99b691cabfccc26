package imageload

type Stand = Slot

var OpenStand = OpenSlot
