// What the routes answer, as docs/reference/workbench.md describes it. An `Exact` is an integer in decimal.
type Exact = string;

export type Kind = "op" | "call" | "marker" | "step" | "frame";
export interface Reference { kind: Kind; id: Exact }
export interface Stretch { from: bigint; to: bigint }

export interface Lane { title: string; kind: Kind | "readings"; tracks: { start: number; end: number }; values?: [number, number] }
export interface Group { title: string; note: string | null; gpu: Exact | null; launches_on: Exact[]; summary: number | null; lanes: Lane[] }
export interface Layout {
  start_ns: Exact;
  end_ns: Exact;
  origin_ns: Exact;
  ops_end_ns: Exact | null;
  categories: { name: string; title: string; colour: string }[];
  groups: Group[];
}

export interface Name { text: string; colours: [string, string]; category?: string; matches?: true }
export interface FrameAnswer {
  from_ns: Exact;
  cell_ns: Exact;
  names: Name[];
  tracks: {
    track: number;
    blocks: [Exact, Exact, number, number, number][];
    long: [number, Exact][];
    cut: [number, Exact][];
    gaps: [Exact, Exact][];
    unrecorded: [Exact, Exact][];
    left_out: number[];
    critical?: [Exact, Exact, number][];
    points: [Exact, number, number, number][];
  }[];
}

export interface Brief extends Reference { name: string; track: number | null; start_ns: Exact; end_ns: Exact; duration_ns: Exact; whole_ns: Exact | null }
export interface Distribution { calls: number; longer: number; median_ns: number; p99_ns: number; histogram: [Exact, Exact, number][] }
export interface Item extends Brief {
  short_name?: string;
  full_name?: string;
  category?: string;
  colour?: string;
  gpu?: Exact;
  queue?: Exact | null;
  phase?: string | null;
  operator?: string | null;
  input_dims?: string | null;
  pass?: string | null;
  module?: string | null;
  region?: string | null;
  grid?: Exact[] | null;
  workgroup?: Exact[] | null;
  bytes?: Exact | null;
  step?: Brief | null;
  call?: Brief | null;
  marker?: Brief | null;
  samples?: number;
  running?: number;
  callers?: string[];
  distribution?: Distribution | null;
  batch?: Exact | null;
  tokens?: Exact | null;
  ops?: number;
  busy_ns?: Exact;
  period_ns?: Exact | null;
  method?: string;
  excluded?: string | null;
  pid?: Exact | null;
  tid?: Exact | null;
  domain?: string | null;
  args?: string | null;
  launched?: { ops: number; total_ns: Exact; first: Brief[] };
}

export interface Gap { gpu: Exact; start_ns: Exact; end_ns: Exact; host_call: Brief | null; host_call_ns: Exact | null; host_function: string | null; marker: string | null }
export interface RangeAnswer {
  gpus: number;
  ops: number;
  total_ns: Exact;
  kernel_count: number;
  kernels: { short_name: string; colour: string; calls: number; total_ns: Exact; median_ns: number; p99_ns: number; max_ns: Exact; slowest_op: Exact }[];
  phases: { phase: string | null; colour: string; ops: number; total_ns: Exact; steps: number }[];
  idle: { title: string; meaning: string; graph: string | null; colour: string; gaps: number; idle_ns: Exact; max_ns: Exact; percent: number | null }[];
  longest_gap: Gap | null;
  unrecorded_ns: Exact;
  left_out_ns: Exact;
}
