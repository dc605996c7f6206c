export type { Column } from "./words.js";

import type { Column } from "./words.js";

export type Child = Node | string | false | null | undefined | Child[];
export type Cell = string | number | null | undefined;

/** A row of a result. */
export interface Finding {
  /** One list of names for an itemset, and "if" and "then" for a rule. */
  sides: string[][];
  real: boolean;
  /** Whether a larger itemset accounts for it. */
  owed?: boolean;
  /** By field: the text of each column, and the number or the names behind it. */
  text: Record<string, string>;
  value: Record<string, number | null>;
  names: Record<string, string[]>;
  /** The conditions of the difference that explains this one away. */
  owner?: string[];
  /** The address that says why. */
  why?: string;
}

export interface Findings {
  noun: string;
  columns: Column[];
  rows: Finding[];
  /** Whether a limit left rows out. */
  partial: boolean;
}

export interface Place {
  x: number;
  y: number;
  width: number;
  height: number;
  neighbours: Place[];
}
