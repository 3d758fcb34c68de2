//! Dominator trees of small graphs, by the iterative method of Cooper, Harvey and Kennedy.

#[derive(Clone, Debug)]
pub struct Dominators {
    /// The nodes that the root reaches, in reverse post-order.
    pub order: Vec<usize>,
    parents: Vec<Option<usize>>,
    /// Each node's place in a pre-order walk of the tree, and the size of its subtree. Unreached nodes have size 0.
    subtrees: Vec<(usize, usize)>,
}

impl Dominators {
    pub fn new(successors: &[Vec<usize>], predecessors: &[Vec<usize>], root: usize) -> Self {
        let order = reverse_post_order(successors, root);
        let mut rank = vec![usize::MAX; successors.len()];
        order.iter().enumerate().for_each(|(place, &node)| rank[node] = place);

        let mut parents = vec![None; successors.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in order.iter().skip(1) {
                let known = predecessors[node].iter().copied().filter(|&from| from == root || parents[from].is_some());
                let parent = known.reduce(|mut a, mut b| {
                    while a != b {
                        let deeper = if rank[a] > rank[b] { &mut a } else { &mut b };
                        *deeper = parents[*deeper].unwrap_or(root);
                    }
                    a
                });
                changed |= std::mem::replace(&mut parents[node], parent) != parent;
            }
        }

        let mut subtrees = vec![(0, 0); successors.len()];
        for &node in order.iter().rev() {
            subtrees[node].1 += 1;
            if let Some(parent) = parents[node] {
                subtrees[parent].1 += subtrees[node].1;
            }
        }
        let mut next_child = vec![1; successors.len()];
        for &node in &order {
            if let Some(parent) = parents[node] {
                subtrees[node].0 = subtrees[parent].0 + next_child[parent];
                next_child[parent] += subtrees[node].1;
            }
        }
        Self { order, parents, subtrees }
    }

    pub fn parent(&self, node: usize) -> Option<usize> {
        self.parents[node]
    }

    pub fn reaches(&self, node: usize) -> bool {
        self.subtrees[node].1 > 0
    }

    /// False if either node is unreached.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        let (start, size) = self.subtrees[above];
        self.reaches(below) && (start..start + size).contains(&self.subtrees[below].0)
    }
}

fn reverse_post_order(successors: &[Vec<usize>], root: usize) -> Vec<usize> {
    let mut order = Vec::new();
    let Some(first) = successors.get(root) else { return order };
    let mut seen = vec![false; successors.len()];
    seen[root] = true;
    let mut path = vec![(root, first.iter().rev())];
    while let Some((node, rest)) = path.last_mut() {
        match rest.find(|&&next| !seen[next]) {
            Some(&next) => {
                seen[next] = true;
                path.push((next, successors[next].iter().rev()));
            }
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
