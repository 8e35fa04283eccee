// Ranks search results. The numbers are Sphinx's defaults, which a scorer must repeat.
var Scorer = {
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,

  // These pages come last, unless the query matches one of their headings.
  demoted: [
    "docs/ops",
    "docs/architecture",
    "docs/spec",
    "docs/adding-an-op",
    "CONTRIBUTING",
    "CHANGELOG",
  ],
  score: ([page, , anchor, , score]) =>
    Scorer.demoted.includes(page) && !anchor ? score - 15 : score,
};
