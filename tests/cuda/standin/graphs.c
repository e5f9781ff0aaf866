/* The stand-in's graphs. Only chains are modelled: each node depends on the one before it. */
#include <stdlib.h>
#include <string.h>

#include "standin.h"

struct CUgraphNode_st {
    CUgraphNode next;
    CUgraph graph;
    size_t index;
    bool is_kernel;
    Operation operation;
};

struct CUgraph_st {
    CUgraphNode first, last;
    size_t n_nodes;
};

struct CUgraphExec_st {
    CUgraph origin;
    CUcontext context;
    Operation *operations; /* copies, so that later changes to the graph do not reach them */
    size_t n_operations;
};

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags)
{
    CALL(false);
    if (flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    *phGraph = calloc(1, sizeof **phGraph);
    counts.alive++;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    RELEASING_CALL();
    for (CUgraphNode node = hGraph->first, next; node; node = next) {
        next = node->next;
        free(node);
    }
    free(hGraph);
    counts.alive--;
    return call.result;
}

/* Appends a copy of `node` if describing its operation was a success. */
static CUresult add_node(CUresult described, const struct CUgraphNode_st *node, CUgraphNode *added,
                         const CUgraphNode *dependencies, size_t n_dependencies)
{
    CUgraph graph = node->graph;
    if (described != CUDA_SUCCESS)
        return described;
    if (n_dependencies != (graph->last != NULL) || (graph->last && *dependencies != graph->last))
        die("a graph's node does not follow the one before it, so they could run at once");
    *added = malloc(sizeof **added);
    **added = *node;
    (*added)->index = graph->n_nodes++;
    *(graph->last ? &graph->last->next : &graph->first) = *added;
    graph->last = *added;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    CALL(true);
    struct CUgraphNode_st node = {.graph = hGraph, .is_kernel = true};
    return add_node(describe_launch(&node.operation, nodeParams), &node, phGraphNode, dependencies,
                    numDependencies);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_MEMCPY3D *copyParams, CUcontext ctx)
{
    CALL(true);
    require_current(ctx, "a copy's node");
    struct CUgraphNode_st node = {.graph = hGraph};
    return add_node(describe_copy(&node.operation, copyParams), &node, phGraphNode, dependencies,
                    numDependencies);
}

CUresult cuGraphAddMemsetNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_MEMSET_NODE_PARAMS *memsetParams, CUcontext ctx)
{
    CALL(true);
    require_current(ctx, "a fill's node");
    struct CUgraphNode_st node = {.graph = hGraph};
    return add_node(describe_fill(&node.operation, memsetParams), &node, phGraphNode, dependencies,
                    numDependencies);
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags)
{
    CALL(true);
    if (flags != 0)
        die("a graph's flags are not modelled");
    Operation *operations = malloc((hGraph->n_nodes + 1) * sizeof *operations);
    for (CUgraphNode node = hGraph->first; node; node = node->next)
        operations[node->index] = node->operation;
    *phGraphExec = malloc(sizeof **phGraphExec);
    **phGraphExec = (struct CUgraphExec_st){hGraph, current_context(), operations, hGraph->n_nodes};
    counts.graph_builds++;
    counts.alive++;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    RELEASING_CALL();
    free(hGraphExec->operations);
    free(hGraphExec);
    counts.alive--;
    return call.result;
}

/* Launches that are already queued have their own copies, and do not change. */
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    CALL(true);
    require_current(hGraphExec->context, "a graph");
    if (hNode->graph != hGraphExec->origin || !hNode->is_kernel ||
        hNode->index >= hGraphExec->n_operations)
        return CUDA_ERROR_INVALID_VALUE;
    return describe_launch(&hGraphExec->operations[hNode->index], nodeParams);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    CALL(true);
    require_current(hGraphExec->context, "a graph");
    CUstream stream = stream_of(hStream);
    for (size_t i = 0; i < hGraphExec->n_operations; i++)
        queue_work(stream, &hGraphExec->operations[i]);
    counts.graph_launches++;
    return CUDA_SUCCESS;
}
