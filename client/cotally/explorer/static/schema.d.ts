// The parts of protos/cotally/v1 that the explorer uses, as JSON gives them: a field that is zero,
// false or empty is left out, and a 64-bit integer is a string.

export type Count = string | undefined;

export interface Itemset {
  items: string[];
}

export interface State {
  uid: string;
  revision?: Count;
  transactions?: Count;
}

export interface Dataset {
  name: string;
  state: State;
}

export interface Condition {
  attribute?: string;
  values?: string[];
  atLeast?: number;
  below?: number;
  item?: string;
}

export interface Scope {
  within?: string[];
  without?: string[];
  where?: Condition[];
  whereNot?: Condition[];
  since?: string;
  sinceAgo?: string;
  until?: string;
  zone?: string;
}

export interface Adjustment {
  adjust?: boolean;
  adjustFor?: string[];
}

export interface Counted extends Itemset {
  count?: Count;
}

export interface Attribute {
  name: string;
  kind: string;
  distinctValues?: Count;
  values?: Counted[];
  least?: number;
  greatest?: number;
}

export interface Measures {
  count?: Count;
  support?: number;
  lift?: number;
  leverage?: number;
  log10P?: number;
  log10Alpha?: number;
  adjustedLift?: number;
  adjustedLeverage?: number;
  adjustedLog10P?: number;
  real?: boolean;
}

export interface Verdict extends Measures, Itemset {
  productive?: boolean;
  redundant?: boolean;
  weakestSplit?: number[];
  designEffect?: number;
  explainedBy?: string;
  selfSufficient?: boolean;
  owedTo?: Itemset[];
}

export interface Suggestion extends Measures {
  item: string;
  because?: string[];
  confidence?: number;
}

export interface Difference extends Measures {
  conditions: string[];
  versusCount?: Count;
  versusSupport?: number;
  rate: number;
  baselineRate: number;
  owedTo?: Itemset[];
}

export interface Groups {
  transactions?: Count;
  versusTransactions?: Count;
  conditions?: Record<string, Condition>;
}

export interface Transaction {
  items?: string[];
  id?: string;
  time: string;
  attributes?: Record<string, string | number>;
}

export interface Request {
  scope?: Scope;
  versus?: Scope;
  adjustment?: Adjustment;
  itemsets?: Itemset[];
  baskets?: Itemset[];
  containing?: string[];
  constraints?: { containing?: string[]; maxSize?: number };
  by?: string;
  k?: number;
  limit?: number;
  buckets?: number;
  negative?: boolean;
  realOnly?: boolean;
  similarTo?: string;
}

interface Reply {
  state: State;
  truncated?: boolean;
  unknownItems?: string[];
}

export interface Timeline extends Reply {
  edges?: string[];
  transactions?: string[];
  itemsets?: { counts?: string[] }[];
}

/** A stream's messages are joined into one. */
export interface Replies {
  Discover: Reply & { verdicts?: Verdict[] };
  QueryBatch: Reply & { verdicts: Verdict[] };
  Compare: Reply & { differences?: Difference[]; groups: Groups };
  Suggest: Reply & { suggestions?: Suggestion[] };
  Export: Reply & { transactions?: Transaction[] };
  ListItems: Reply & { items?: Counted[] };
  ListAttributes: Reply & { attributes?: Attribute[] };
  Timeline: Timeline;
}
