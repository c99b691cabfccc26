package peruser

type Shelf = Store
