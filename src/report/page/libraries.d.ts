// The package has no types of its own. These are the parts that the report uses.
declare module 'd3-flame-graph' {
  interface Frame {
    data: { name: string; value: number };
  }
  interface FlameGraph {
    (selection: unknown): void;
    width(pixels: number): this;
    cellHeight(pixels: number): this;
    minFrameSize(pixels: number): this;
    transitionDuration(durationMs: number): this;
    inverted(isInverted: boolean): this;
    sort(isSorted: boolean): this;
    label(wordsFor: (frame: Frame) => string): this;
    color(colorOf: (frame: Frame) => string): this;
  }
  export default function flamegraph(): FlameGraph;
}

declare module '*.css';
