"""The papers' formulas in plain NumPy loops. They share nothing with the models but weights."""

import numpy as np

from tests.helpers import array


def relu(x):
    return np.maximum(x, 0)


def transh(model, h, r, t):
    w = array(model.normal.weight)[r]
    w = w / np.linalg.norm(w)
    return h - (w @ h) * w, t - (w @ t) * w


def transd(model, h, r, t):
    """Ji et al. 2015: M = r_p e_p^T + I, for each entity by itself."""
    r_p = array(model.direction.weight)[r]
    halves = (np.split(vector, 2) for vector in (h, t))
    return [(np.outer(r_p, e_p) + np.eye(len(e))) @ e for e, e_p in halves]


def transr(model, h, r, t):
    return array(model.matrix)[r] @ h, array(model.matrix)[r] @ t


def stranse(model, h, r, t, free=1):
    for_heads, for_tails = np.split(array(model.matrix) * free, 2)
    return for_heads[r] @ h, for_tails[r] @ t


def transparse(model, h, r, t):
    assert not model.free.all()
    return stranse(model, h, r, t, array(model.free))


def conve(model, h, r, columns):
    def normalised(x, layer):
        standard = (x - array(layer.running_mean)) / np.sqrt(array(layer.running_var) + 1e-5)
        return standard * array(layer.weight) + array(layer.bias)

    first, _, filters, second, *_ = model.convolution
    image = normalised(np.vstack([h.reshape(-1, columns), r.reshape(-1, columns)]), first)
    image = np.pad(image, int(columns < 3))
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3))
    maps = relu(
        normalised(np.einsum("yxij,fij->yxf", windows, array(filters.weight)[:, 0]), second)
    )
    dense = model.dense[0]
    return relu(normalised(array(dense.weight) @ maps.ravel() + array(dense.bias), model.norm))


def capse(model, matrix):
    def squash(s):
        length = np.linalg.norm(s)
        return s * 0 if length == 0 else length**2 / (1 + length**2) * s / length

    capsules = zip(feature_maps(model.banks[0], matrix), array(model.votes), strict=True)
    return np.linalg.norm(squash(sum(squash(u) @ w for u, w in capsules)))


def kbgat(model, edges):
    """Nathani et al. 2019, Equations 5 to 12: entities, relations and the last layer's weights."""

    def unit(vectors):
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def layer(attention, h, g):
        w1 = np.hstack([array(w.weight) for w in (attention.own, attention.source, attention.by)])
        w2, new, weights = array(attention.w2), np.zeros_like(h), np.zeros(len(edges))
        for i in {edge[2] for edge in edges}:
            places = [n for n, edge in enumerate(edges) if edge[2] == i]
            inputs = [np.concatenate([h[i], h[edges[n][0]], g[edges[n][1]]]) for n in places]
            heads = []
            for own_w1, own_w2 in zip(np.split(w1, len(w2)), w2, strict=True):
                c = np.array(inputs) @ own_w1.T
                b = np.exp(np.maximum(c @ own_w2, 0.2 * c @ own_w2))
                weights[places] = b / b.sum()
                heads.append(weights[places] @ c)
            new[i] = np.concatenate(heads)
        return np.where(new > 0, new, np.expm1(new)), weights

    h, g = unit(array(model.entity.weight)), array(model.relation.weight)
    directed = g if model.inverse_relations else np.vstack([g, -g])
    hidden, _ = layer(model.first, h, directed)
    final, weights = layer(model.second, hidden, directed @ array(model.w_relation))
    return unit(h @ array(model.w_entity) + final), g @ array(model.w_relation), weights


def feature_map(matrix, window, bias):
    """Miao, Equation 1, for one filter."""
    height = len(window)
    rows = range(len(matrix) - height + 1)
    return relu(np.array([np.sum(window * matrix[i : i + height]) + bias for i in rows]))


def feature_maps(bank, matrix):
    """(positions, filters)"""
    filters = zip(array(bank.weight), array(bank.bias), strict=True)
    return np.array([feature_map(matrix, w[..., 0].T, b) for w, b in filters]).T


def mf_convkb(model, matrix):
    """Miao, Equations 2 and 3."""
    v = np.concatenate([feature_maps(bank, matrix).ravel() for bank in model.banks])
    return v @ array(model.output.weight)[0] + model.output.bias.item()


def dp_convkb(model, matrix):
    """Miao, Section 3.2: a block, then pooling and a block until one row is left."""

    def convolve(x, layer):
        w, g = array(layer.weight)[..., 0], relu(x)
        pairs = range(len(x) - 1)
        return np.array([w[..., 0] @ g[i] + w[..., 1] @ g[i + 1] for i in pairs]) + array(
            layer.bias
        )

    def residual(x, block):
        return x + convolve(convolve(np.pad(x, [(1, 1), (0, 0)]), block.first), block.second)

    blocks = list(model.blocks)
    x = residual(feature_maps(model.banks[0], matrix), blocks.pop(0))
    while len(x) > 1:
        x = residual(np.array([x[i : i + 2].max(0) for i in range(0, len(x), 2)]), blocks.pop(0))
    assert not blocks
    return x[0] @ array(model.output.weight)[0] + model.output.bias.item()


def same_convolution(image, layer):
    """An image (rows, columns, channels). An even kernel hangs over the bottom and the right."""
    w = array(layer.weight)
    rows, columns, _ = image.shape
    reach = (w.shape[2] - 1) // 2
    out = np.zeros((rows, columns, len(w))) + array(layer.bias)
    for y, x, dy, dx in np.ndindex(rows, columns, *w.shape[2:]):
        if 0 <= y + dy - reach < rows and 0 <= x + dx - reach < columns:
            out[y, x] += w[:, :, dy, dx] @ image[y + dy - reach, x + dx - reach]
    return relu(out)


def inception(model, entity, relation, grid):
    """Xie, Equations 1 to 3."""
    h, r = array(model.entity.weight)[entity], array(model.relation.weight)[relation]
    net, features, kernels = model.inception, [], []
    for branch in net.branches:
        image = np.stack([h.reshape(grid), r.reshape(grid)], -1) * model.options.input_scale
        layers = [layer for layer in branch if hasattr(layer, "weight")]
        for layer in layers:
            image = same_convolution(image, layer)
        features.append(image.ravel())
        kernels.append([layer.weight.shape[2] for layer in layers])
    assert kernels == [[1], [1, 2], [1, 3], [1, 3, 3]]
    v = array(net.dense.weight) @ np.concatenate(features) + array(net.dense.bias)
    if model.options.layer_norm:
        v = (v - v.mean()) / np.sqrt(v.var() + 1e-5) * array(net.norm.weight) + array(net.norm.bias)
    return relu(v) - relu(v).mean() * model.options.centred


def re_att(layer, vectors, query):
    """Xie, Equations 5 to 7: the vector, and the weights."""
    w1, w2, w3 = (array(w.weight) for w in (layer.w1, layer.w2, layer.w3))
    s = np.array([w1[0] @ np.concatenate([w2 @ query, w3 @ v]) for v in vectors])
    s = np.where(s > 0, s, 0.2 * s)
    if layer.w4:
        s += [(array(layer.w4.weight) @ w2 @ query) @ (w3 @ v) / len(query) ** 0.5 for v in vectors]
    alpha = np.exp(s) / np.exp(s).sum()
    return relu(sum(a * w3 @ v for a, v in zip(alpha, vectors, strict=True))) + w2 @ query, alpha


def reinception(model, entity, relation, grid):
    """Xie, Equations 4 and 8 to 11."""
    count, table = model.graph.num_relations, array(model.entity.weight)
    facts = model.graph.triples.tolist()
    facts += [[t, r + count, h] for h, r, t in facts]
    sets = {}
    if model.options.local_attention:
        sets["neighbours"] = [inception(model, e, r, grid) for e, r, t in facts if t == entity]
    if model.options.global_attention:
        sets["heads"] = [table[e] for e in {h for h, r, _ in facts if r == relation}]
        sets["tails"] = [table[e] for e in {t for _, r, t in facts if r == relation}]
    query = inception(model, entity, relation, grid)
    parts = [re_att(model.attention[kind], vectors, query)[0] for kind, vectors in sets.items()]
    return array(model.join.weight) @ np.concatenate(parts or [query]) + array(model.join.bias)
