// words.js is written by report/page.py, so that the pages and the terminal use the same words.

export interface Column {
  field: string;
  heading: string;
  meaning?: string;
  numeric?: boolean;
}

export const WORDS: {
  verdicts: Record<string, string>;
  columns: Record<"itemset" | "suggestion" | "difference", Column[]>;
  /** A count is far from chance if it is this rare, and this many transactions off. */
  rare: number;
  far: number;
  /** Regular expressions: what a spreadsheet would run, and what a screen can't show. */
  formula: string;
  unprintable: string;
};
