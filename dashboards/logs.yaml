title: Logs
description: The journals of the cluster's nodes.
order: 10
pickers: [node, unit, level, search]

panels:
  - title: Lines by level
    type: bars
    unit: count
    width: 24
    stack: true
    by: [level]
    description: Lines in each step of the chart. A quiet cluster is good; a flood pushes older lines out of a node's 64 MB journal.
    logs: {}

  - title: Journal
    type: logs
    description: Every unit of every node, newest first. Lines of level info are routine; warning and err deserve a look.
    logs: {}
