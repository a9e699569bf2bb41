// The data that Python writes into a page, and the types that the scripts share.
// A table over a scope is a flat array, in which the last variable changes fastest.
// JSON has no infinity, so null stands for the logarithm of 0.

interface PageData {
  title: string;
  comment: string;
  /** Whether some variables of the model are not shown. */
  isPart: boolean;
  /** Whether the model was learned with latent variables, or with edges whose direction is not determined. */
  hasUncertainCauses: boolean;
  /** The variables that have names, parents first. Other fields refer to them by position. */
  variables: Variable[];
  /** The number of states of each discrete variable, auxiliary ones included. Scopes refer to these by position. */
  sizes: number[];
  tables: Table[];
  /** A factor without a table is a policy, the likelihood of a component, or the scope of a utility's term. */
  factors: { scope: number[]; table: number | null }[];
  components: Component[];
  /** The decisions, in the order in which they are made. */
  decisions: number[];
  marginalPlan: Bucket[];
  decisionPlan: Bucket[];
  explanationPlan: Bucket[] | null;
  diagram: { width: number; height: number; nodes: DiagramNode[]; edges: Edge[] };
  timelines: { name: string; tracks: Track[] }[];
  /** Whether the plan is small enough to run once for each step. */
  canFilter: boolean;
  evidence: { variable: number; finding: Finding }[];
}

interface Variable {
  name: string;
  role: "chance" | "decision" | "utility" | "auxiliary";
  states: string[];
  parents: number[];
  /** For a discrete variable, the factor of its CPT or policy, in whose scope it comes last. */
  factor?: number;
  /** For a continuous variable. */
  equation?: Equation;
  /** For a discrete utility, the tables that add up to it. */
  terms?: { factor: number; values: number[] }[];
  isInJointTable?: boolean;
}

/** A CPT: the child's state in each configuration, or else some rows with the one that serves each configuration. */
type Table =
  { results: number[] } | { rows: number[][]; rowOf: number[] } | { logs: (number | null)[][]; rowOf: number[] };

interface Equation {
  family: "normal" | "beta" | "exponential" | "gamma" | "lognormal" | "poisson" | "uniform" | "weibull";
  /** The continuous parents, which only a normal can have. */
  parents: number[];
  /** The scope of the discrete parents. */
  switches: number[];
  /**
   * For each configuration of the switches: the intercept, the deviation and each parent's coefficient or, for a
   * family other than the normal, the mean, the deviation and its arguments.
   */
  rows: number[][];
}

/** Continuous variables that edges connect, parents first. Their factor is over all their switches. */
interface Component {
  members: number[];
  factor: number;
}

/** It eliminates the last variable of its scope. Its children come before it, and the root, with no scope, is last. */
interface Bucket {
  scope: number[];
  factors: number[];
  children: number[];
  maximises: boolean;
}

interface DiagramNode {
  variable: number;
  /** Left, top, width and height. */
  box: number[];
  /** The number of states in each of its columns. */
  rows: number;
  nameWidth: number;
  hiddenParents: string[];
  description: Description;
}

interface Edge {
  parent: number;
  child: number;
  /** The points of a cubic Bézier spline, as x, y, x, y. */
  spline: number[];
  isUndirected: boolean;
}

/** One variable of a template. The last of its descriptions serves all later steps too. */
interface Track {
  name: string;
  dependsOn: string;
  members: number[];
  descriptions: Description[];
  /** Whether its last state stands for the end of the sequence. */
  canEnd: boolean;
}

/** With neither a definition nor cells, the variable's own table is shown. */
interface Description {
  label?: string;
  comment?: string;
  definition?: string;
  cells?: string[][];
  rowCount?: number;
}

/** A value is a number or the position of a state. A decision that is imposed counts as "do". */
type Finding =
  | { kind: "observation" | "do"; value: number }
  | { kind: "likelihood"; logs: (number | null)[]; text: string; excluded?: number };

type Evidence = Map<Variable, Finding>;

/** A mixture of distributions of one family. A part with no deviation is a single value. */
interface Mixture {
  family: Equation["family"];
  parts: { weight: number; mean: number; deviation: number; parameters: number[] }[];
}

interface Beliefs {
  logProbability: number;
  /** The same without the densities of readings that no discrete variable affects. */
  logProductOfFactors: number;
  probabilities: Map<Variable, Float64Array>;
  mixtures: Map<Variable, Mixture>;
  /** The expected value of each utility. */
  utilities: Map<Variable, number>;
  /** The policies that these beliefs assume, and the cases of each that can occur. */
  policies: Policies;
  policyCases: Map<Variable, PolicyCase[]>;
}

/** For each row of a decision's factor, the option that is taken, and whether another is as good. */
interface Policy {
  choices: Int32Array;
  isTied: Uint8Array;
}

type Policies = Map<Variable, Policy>;

interface PolicyCase {
  row: number;
  option: number;
  probability: number;
  isTied: boolean;
}

interface Explanation {
  states: Map<Variable, number>;
  logPosterior: number;
  /** Whether no other explanation is possible. */
  isCertain: boolean;
}

/** All that the address's fragment holds. */
interface View {
  evidence: Evidence;
  target: Variable | null;
  showsExplanation: boolean;
  isFiltering: boolean;
}

/** What the nodes and the timelines draw. */
interface Scene {
  view: View;
  beliefs: Beliefs;
  prior: Beliefs;
  /** For each decision, the expected utility of imposing each option, which is NaN if that is impossible. */
  optionUtilities: Map<Variable, number[]>;
  /** The states of the likeliest explanation, if it is shown. */
  explanation: Map<Variable, number>;
}

/** What a reader can do to a variable. */
interface Actions {
  toggle(variable: Variable, state: number, event: MouseEvent): void;
  typeValue(variable: Variable, text: string): boolean;
  typeSequence(series: { members: Variable[]; canEnd: boolean }, text: string): boolean;
  describe(variable: Variable, description: Description): void;
  /** Show the view that `change` makes of a copy of the current one, and return false if either is refused. */
  update(change: (view: View) => void): boolean;
}
