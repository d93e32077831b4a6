// The types that the helpers have in TypeScript. A program gets those that it uses.

// -----------------------------------------------------------------------------------------------

// A cell, before or after it is read. Its type depends on its column.
type Value = any;

// A row as the readers see it.
type Cells = Readonly<Record<string, Value>>;

// Values by name, which have been read already.
type Values = Record<string, Value>;

// The settings of a reader.
type Options = Record<string, Value>;

// Returns the value of one of a row's cells.
type Reader = (row: Cells, name: string) => Value;

// What a leaf gives, and its id.
type Leaf = [Value, number];

// For each node: its parent, the condition that leads to it, and maybe that condition's column.
type Nodes = Map<number, [number, ...string[]]>;
